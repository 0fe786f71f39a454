// The settings: two sliders in plain view, and the rest on demand.

import { SETTING_NAMES, settingsOf } from "../player/describe.js";
import { button, field, h, menu, note } from "../player/dom.js";
import { Tool } from "./widgets.js";

const CHOICE_NAMES = {
  human: "one person's way",
  consensus: "consensus",
  random: "the thesis's (random)",
  confidence: "most confident first",
  "left-to-right": "left to right",
  x0: "predicted words",
  posterior: "posteriors",
  "on-change": "when a word changes",
  "every-step": "every step",
};
// For each mode: what γ does, and what the mask rate does.
const MODE_LINES = {
  none: ["Guidance is off, so γ does nothing.", "Guidance is off, so nothing is masked."],
  "classifier-free": ["Above 1, favours words that need the photo.", "This mode masks every code."],
  masked: [
    "The weight of the masked photo, as the thesis prints it.",
    "The share of codes that the masked photo lacks.",
  ],
  "masked-contrast": [
    "Above 1, favours words that need the masked codes.",
    "The share of codes masked for that comparison.",
  ],
};

export class Controls {
  inputs = new Map();

  constructor(session, { choices, thesis }) {
    this.session = session;
    const choice = (key, values) =>
      this.add(key, menu(values.map((v) => [v, CHOICE_NAMES[v] ?? v])));
    const number = (key, min, max, step = 1) =>
      this.add(key, h("input", { type: "number", min, max, step }));

    this.lines = [note(), note()];
    this.thesis = button("Thesis's Algorithm 2", () => session.change(thesis, { play: true }), {
      title: "One sample, no truncation, guidance as printed",
    });
    this.isThesis = () =>
      Object.entries(thesis).every(([key, value]) => session.settings[key] === value);
    this.undo = button("Undo", () => session.undo());
    const reset = button("Reset", () =>
      session.go({
        photo: session.wanted.photo,
        model: session.wanted.model,
        settings: {},
        seed: 0,
      }),
    );
    this.element = h(
      "section.card.controls.stack",
      { "aria-label": "Settings" },
      this.slider("gamma", "Guidance γ", 5, 0.1, this.lines[0]),
      this.slider("mask_rate", "Mask rate", 1, 0.05, this.lines[1]),
      h(
        "div.fields",
        {},
        choice("guidance", choices.guidance),
        number("steps", 1, 1000),
        number("seed", 0, 2 ** 32 - 1),
      ),
      h("div.row", {}, this.thesis, this.undo, reset),
    );

    this.order = choice("order", choices.order);
    this.models = menu([], {
      onchange: () => {
        const { photo, seed } = session.wanted;
        session.go({ photo, seed, model: this.models.value, settings: {} }, { play: true });
      },
    });
    this.more = new Tool(
      "Model and sampling",
      "Style, samples, truncation",
      h(
        "div.fields.even",
        {},
        field("Model", this.models),
        choice("style", choices.style),
        number("samples", 1, 16),
        number("top_p", 0, 1, "any"),
        choice("mix", ["x0", "posterior"]),
        choice("redraw", ["on-change", "every-step"]),
        number("tolerance", 0, 0.5, "any"),
        choice("search", ["greedy", "nucleus", "beam"]),
        number("beams", 1, 64),
        number("truncation", 0, 10, "any"),
      ),
    );
    session.on("wanted", () => this.refresh());
  }

  add(key, input, wrapper = field(SETTING_NAMES[key], input)) {
    // An answer to an earlier change must not move a control that is being dragged or typed in.
    input.addEventListener("input", () => (this.editing = input));
    input.addEventListener("blur", () => (this.editing = null));
    input.addEventListener("change", () => {
      this.editing = null;
      if (input.value === "") return this.refresh();
      this.session.change(
        { [key]: input.tagName === "SELECT" ? input.value : +input.value },
        { play: key === "order" },
      );
    });
    this.inputs.set(key, { input, wrapper });
    return wrapper;
  }

  slider(key, label, max, step, line) {
    const value = h("span.value", { "aria-hidden": "true" });
    const input = h("input", { type: "range", min: 0, max, step, "aria-label": label });
    input.addEventListener("input", () => (value.textContent = input.value));
    const wrapper = this.add(
      key,
      input,
      h("div.slider", {}, h("b", {}, label), value, input, line),
    );
    this.inputs.get(key).show = (number) => {
      input.max = Math.max(max, number);
      value.textContent = number;
    };
    return wrapper;
  }

  refresh() {
    const { session } = this;
    if (!session.recording) return;
    const values = { ...session.settings, seed: session.wanted.seed };
    const used = settingsOf(session.recording.network);
    for (const [key, { input, wrapper, show }] of this.inputs) {
      wrapper.hidden = !used.includes(key);
      if (input === this.editing) continue;
      show?.(values[key]);
      input.value = values[key];
    }
    this.inputs.get("gamma").input.disabled = values.guidance === "none";
    this.inputs.get("mask_rate").input.disabled = !values.guidance.startsWith("masked");
    this.lines.forEach(
      (line, index) => (line.textContent = MODE_LINES[values.guidance]?.[index] ?? ""),
    );
    if (this.models.length !== session.models.length) {
      this.models.replaceChildren(
        ...session.models.map((name) => h("option", { value: name }, name)),
      );
    }
    this.models.value = session.wanted.model;
    this.thesis.hidden = !session.isDiffusion;
    this.thesis.setAttribute("aria-pressed", this.isThesis());
    this.undo.disabled = !session.history.length;
  }
}
