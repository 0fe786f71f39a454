// A caption as a row of positions.

import { Emitter, clamp, h, upTo } from "./dom.js";
import { confidenceColour } from "./run.js";

const DESCRIPTIONS = { mask: "masked", pad: "padding" };

/** Emits `hover` (a position or null) and `pick` if it is `interactive`. */
export class TokenRow extends Emitter {
  constructor(label, interactive = false) {
    super();
    this.interactive = interactive;
    this.element = h("div.tokens", {
      role: interactive ? "toolbar" : "group",
      "aria-label": label,
    });
    this.element.addEventListener("keydown", (event) => this.moveFocus(event));
  }

  load(run, marked = new Set()) {
    this.run = run;
    this.marked = marked;
    // Chips outlive a rerun, so that the keyboard's focus stays where it was.
    if (this.chips?.length !== run.length) {
      this.chips = upTo(run.length).map((position) => this.chip(position));
      this.element.replaceChildren(...this.chips);
    }
    const pins = new Set(run.recording.settings?.pins.map(([position]) => position));
    for (const [position, chip] of this.chips.entries()) {
      chip.dataset.room = run.words[position] ?? "";
      chip.classList.toggle("pinned", pins.has(position));
    }
  }

  chip(position) {
    if (!this.interactive) return h("span.token", {}, h("span"));
    const enter = () => this.emit("hover", position);
    const leave = () => this.emit("hover", null);
    return h(
      "button.token",
      {
        type: "button",
        tabindex: position ? -1 : 0,
        onclick: () => this.emit("pick", position),
        onpointerenter: enter,
        onfocus: enter,
        onpointerleave: leave,
        onblur: leave,
      },
      h("span"),
    );
  }

  draw(frame) {
    for (const [position, chip] of this.chips.entries()) {
      const { kind, word, confidence, replaces, dropped } = this.run.cell(frame, position);
      const isWord = kind === "word";
      const sure = isWord && confidence != null;
      chip.dataset.kind = kind;
      chip.firstChild.textContent = kind in DESCRIPTIONS ? "" : word;
      chip.style.backgroundColor = sure ? confidenceColour(confidence, 0.38) : "";
      chip.classList.toggle("changed", isWord && this.marked.has(position));
      chip.firstChild.dataset.replaces = replaces ?? "";
      const what = dropped
        ? `padding, since “${word}” came after the caption's end`
        : (DESCRIPTIONS[kind] ?? `${word}${isWord ? "" : `, ${kind}`}`);
      const origin = isWord && !sure && this.run.origin(position);
      chip.classList.toggle("given", Boolean(origin));
      const details = [what, sure && `${confidence}% sure`, origin, replaces && `in place of ${replaces}`];
      const label = `${position + 1}: ${details.filter(Boolean).join(", ")}`;
      const isMasked = kind === "mask" || kind === "remasked";
      const rivals = this.run.alternatives(
        isMasked ? frame : this.run.writtenAt(position, frame),
        position,
      );
      chip.title = [label, ...rivals.map(([rival, percent]) => `${percent}%  ${rival}`)].join("\n");
      if (this.interactive) chip.setAttribute("aria-label", label);
    }
  }

  select(selected) {
    this.chips?.forEach((chip, position) =>
      chip.setAttribute("aria-pressed", position === selected),
    );
  }

  moveFocus(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move) return;
    event.preventDefault();
    const next =
      this.chips[clamp(this.chips.indexOf(event.target) + move, 0, this.chips.length - 1)];
    for (const chip of this.chips) chip.tabIndex = chip === next ? 0 : -1;
    next.focus();
  }
}

/** The items of a legend for all that this run shows in any frame, and nothing else. */
export function legendOf(run) {
  const cells = upTo(run.length).flatMap((position) =>
    run.changesOf(position).map((frame) => run.cell(frame, position)),
  );
  const words = cells.filter(({ kind }) => kind === "word");
  const sample = (selector, properties, text) => h(selector, properties, h("span", {}, text));
  const entry = (kind, text, label) =>
    cells.some((cell) => cell.kind === kind) && [
      sample("span.token", { "data-kind": kind }, text),
      label,
    ];
  const replacing = h("span.token", {}, h("span", { "data-replaces": "old" }, "new"));
  const stops = [0, 50, 100].map((percent) => confidenceColour(percent, 0.6));
  const ramp = h("span.ramp", { style: `background: linear-gradient(90deg, ${stops})` });
  return [
    entry("mask", "", "masked"),
    run.recording.settings.hidden.length && [h("span.token.painted"), "painted out"],
    entry("replaced", "word", "replaced later"),
    words.some(({ replaces }) => replaces) && [replacing, "took another's place"],
    entry("remasked", "word", "masked again"),
    entry("pad", "", "padding"),
    words.some(({ confidence }) => confidence == null) && [
      sample("span.token.given", {}, "word"),
      "there from the start",
    ],
    words.some(({ confidence }) => confidence != null) && ["unsure", ramp, "sure"],
  ]
    .filter(Boolean)
    .map((parts) => h("li", {}, parts));
}
