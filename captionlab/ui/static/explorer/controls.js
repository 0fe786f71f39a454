// The settings: two sliders in plain view, and the rest on demand.

import { SETTING_NAMES, settingsOf } from "../player/describe.js";
import { button, field, h, menu, note } from "../player/dom.js";
import { Tool } from "./widgets.js";

const CHOICE_NAMES = {
  human: "one person's way",
  consensus: "consensus",
  detailed: "part by part",
  scattered: "scattered (the thesis's)",
  salient: "those that matter most",
  region: "one region",
  remask: "random, with remasking",
  random: "the thesis's (random)",
  confidence: "most confident first",
  "left-to-right": "left to right",
  x0: "predicted words",
  posterior: "posteriors",
  "on-change": "when a word changes",
  "every-step": "every step",
};

export class Controls {
  inputs = new Map();

  constructor(session, { choices, help, fixed_rates }) {
    Object.assign(this, { session, help, fixedRates: fixed_rates });
    const choice = (key, values) =>
      this.add(key, menu(values.map((v) => [v, CHOICE_NAMES[v] ?? v])));
    const number = (key, min, max, step = 1) =>
      this.add(key, h("input", { type: "number", min, max, step }));

    this.lines = [note(), note()];
    this.undo = button("Undo", () => session.undo());
    const reset = button("Reset", () =>
      session.go({
        photo: session.wanted.photo,
        model: session.wanted.model,
        settings: {},
        seed: 0,
      }),
    );
    this.models = menu([], {
      onchange: () => {
        const { photo, seed } = session.wanted;
        session.go({ photo, seed, model: this.models.value, settings: {} }, { play: true });
      },
    });
    this.element = h(
      "section.card.controls.stack",
      { "aria-label": "Settings" },
      h("div.model", {}, field("Model", this.models)),
      this.slider("gamma", "Guidance γ", 10, 0.1, this.lines[0]),
      this.slider("mask_rate", "Mask rate", 1, 0.05, this.lines[1]),
      h(
        "div.fields",
        {},
        choice("guidance", choices.guidance),
        number("steps", 1, 1000),
        number("seed", 0, 2 ** 32 - 1),
      ),
      h("div.row", {}, this.undo, reset),
    );

    this.order = choice("order", choices.order);
    this.more = new Tool(
      "Sampling",
      "Style, mask, samples, truncation",
      h(
        "div.fields.even",
        {},
        choice("style", choices.style),
        choice("mask", choices.mask),
        choice("schedule", choices.schedule),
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
      input.value = values[key] ?? session.schedule;
    }
    const fixedRate = this.fixedRates[values.guidance];
    this.inputs.get("gamma").input.disabled = fixedRate === 0;
    for (const key of ["mask_rate", "mask"]) this.inputs.get(key).input.disabled = fixedRate != null;
    this.lines[0].textContent = this.help.guidance[values.guidance] ?? "";
    this.lines[1].textContent =
      fixedRate == null
        ? `The share of codes masked for the comparison. ${this.help.mask[values.mask] ?? ""}`
        : `This mode masks ${{ 0: "nothing", 1: "every code" }[fixedRate] ?? "a fixed share"}.`;
    for (const option of this.inputs.get("style").input.options)
      option.disabled = !session.styles.includes(option.value);
    if (`${[...this.models.options].map(({ value }) => value)}` !== `${session.models}`) {
      this.models.replaceChildren(
        ...session.models.map((name) => h("option", { value: name }, name)),
      );
    }
    this.models.value = session.wanted.model;
    this.undo.disabled = !session.history.length;
  }
}
