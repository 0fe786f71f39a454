// Small parts that several panels use.

import { Emitter, button, h, note } from "../player/dom.js";

/** A tool in the side column. One is open at a time. Emits `toggle`. */
export class Tool extends Emitter {
  constructor(title, line, ...content) {
    super();
    const summary = h("summary", {}, h("b", {}, title), h("span.line", {}, line));
    const onkeydown = (event) => {
      if (event.key !== "Escape") return;
      this.element.open = false;
      summary.focus();
    };
    this.element = h(
      "details.tool",
      { name: "tool", ontoggle: () => this.emit("toggle"), onkeydown },
      summary,
      h("div.stack", {}, ...content),
    );
  }

  get isOpen() {
    return this.element.open;
  }

  open() {
    this.element.open = true;
  }
}

/** Radio buttons drawn as one bar. `options` are [value, label] pairs, and the first is chosen. */
export function segments(label, options, onchange = () => {}) {
  const element = h(
    "div.segments",
    { role: "radiogroup", "aria-label": label, onchange },
    options.map(([value, text], index) =>
      h(
        "label",
        {},
        h("input", { type: "radio", name: label, value, checked: !index }),
        h("span", {}, text),
      ),
    ),
  );
  return Object.defineProperty(element, "value", {
    get: () => element.querySelector(":checked").value,
  });
}

/** Inputs, a button, and a line under them for what went wrong, until the next run. */
export function form(session, action, onsubmit, ...inputs) {
  const fault = h("p.notice", { role: "alert", hidden: true });
  const onFault = (message) => Object.assign(fault, { textContent: message, hidden: !message });
  session.on("run", () => onFault(""));
  const submit = (event) => {
    event.preventDefault();
    onFault("");
    onsubmit(onFault);
  };
  return h(
    "form.stack",
    { onsubmit: submit },
    h("div.row", {}, ...inputs, h("button", {}, action)),
    fault,
  );
}

/** Refill `container`. If the focus was on one of its buttons, it moves to the nearest new one. */
export function refill(container, children, fallback) {
  const buttons = () => [...container.querySelectorAll("button")];
  const focused = container.getRootNode().activeElement;
  const index = buttons().indexOf(focused);
  container.replaceChildren(...children);
  if (index < 0) return;
  const same = buttons().find(({ textContent }) => textContent === focused.textContent);
  (same ?? buttons()[index] ?? buttons().at(-1) ?? fallback)?.focus({ preventScroll: true });
}

export const bar = (share, kind) =>
  h("span.bar", { "data-kind": kind }, h("i", { style: `width: ${100 * share}%` }));

export const percentText = (share) => `${Math.round(100 * share)}%`;

/** Tabs over `panels` of {title, line, element, refresh?, available?}. Only the open one computes. */
export class Deck {
  constructor(session, panels) {
    this.panels = panels;
    this.buttons = panels.map((panel) => button(panel.title, () => this.open(panel)));
    this.line = note();
    this.element = h(
      "section.card.deck",
      {},
      h("div.tabs", { role: "group", "aria-label": "Views" }, this.buttons),
      this.line,
      panels.map((panel) => panel.element),
    );
    this.open(panels[0]);
    session.on("run", () => {
      for (const [index, panel] of panels.entries())
        this.buttons[index].hidden = panel.available?.() === false;
      this.open(this.current.available?.() === false ? panels[0] : this.current);
    });
  }

  open(current) {
    this.current = current;
    for (const [index, panel] of this.panels.entries()) {
      panel.element.hidden = panel !== current;
      this.buttons[index].setAttribute("aria-pressed", panel === current);
    }
    this.line.textContent = current.line;
    current.refresh?.();
  }
}
