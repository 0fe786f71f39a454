// The settings: the method and two sliders in plain view, and the rest under Sampler.

import { settingName } from "../player/describe.js";
import { button, field, h, menu, note } from "../player/dom.js";
import { methodSwitch } from "./method.js";
import { requestOf } from "./state.js";
import { Panel, undoButton } from "./widgets.js";

const CHOICE_NAMES = {
  human: "as people write",
  scattered: "scattered (the thesis's)",
  salient: "those that matter most",
  region: "one region",
  remask: "random, with remasking",
  random: "the thesis's (random)",
  confidence: "most confident first",
  "left-to-right": "left to right",
  "surest-only": "only under surest",
  x0: "predicted words",
  posterior: "posteriors",
  "on-change": "when a word changes",
  "every-step": "every step",
};
const REPLAYED = ["sampler", "order"]; // They change how a caption is written more than its words.

const choiceOptions = (values) => values.map((value) => [value, CHOICE_NAMES[value] ?? value]);
const numberInput = (min, max, step = 1) => h("input", { type: "number", min, max, step });

/** The input for one of a sampler's own options, from its JSON schema. */
function optionInput({ type, minimum, maximum }) {
  if (type === "boolean") return h("input", { type: "checkbox" });
  if (type === "string") return h("input", { type: "text", maxlength: 200 });
  return numberInput(minimum, maximum, type === "integer" ? 1 : "any");
}

function readInput(input) {
  if (input.type === "checkbox") return input.checked;
  return ["number", "range"].includes(input.type) ? +input.value : input.value;
}

export class Controls {
  inputs = new Map();

  constructor(session, { choices, help, fixed_rates, options, faithful_subjects }) {
    Object.assign(this, { session, help, options, fixedRates: fixed_rates });
    const choice = (key, values = choices[key]) => this.add(key, menu(choiceOptions(values)));
    const number = (key, ...range) => this.add(key, numberInput(...range));

    this.lines = { gamma: note(), mask_rate: note(), sampler: note() };
    this.fast = button("Fast", () => this.toggleFast(), {
      title: "The settings that give the best captions for the fewest passes of the network",
    });
    const reset = button("Reset", () =>
      session.layer({ chosen: {}, here: {}, fast: false, experiment: null, draw: null }),
    );
    this.element = h(
      "section.card.controls.stack",
      { "aria-label": "Settings" },
      methodSwitch(session, faithful_subjects),
      this.slider("gamma", "Guidance γ", 10, 0.1),
      this.slider("mask_rate", "Mask rate", 1, 0.05),
      h("div.row", {}, this.fast, undoButton(session), reset),
    );
    this.gamma = this.inputs.get("gamma").input;

    this.ownOptions = h("div.own-options");
    this.panel = new Panel(
      { title: "Sampler" },
      h("div.model", {}, choice("sampler")),
      this.lines.sampler,
      h(
        "div.fields",
        {},
        this.ownOptions,
        choice("search", ["greedy", "nucleus", "beam"]),
        number("beams", 1, 64),
        number("truncation", 0, 10, "any"),
        number("steps", 1, 1000),
        number("temperature", 0, 10, "any"),
        choice("order"),
        choice("schedule"),
        number("seed", 0, 2 ** 32 - 1),
        number("top_p", 0, 1, "any"),
        choice("guidance"),
        choice("mask"),
        choice("style", []),
        choice("hold_repeats", choices.hold_repeats ?? ["on", "off", "surest-only"]),
        number("grounding", 0, 10, "any"),
        number("samples", 1, 16),
        choice("mix", ["x0", "posterior"]),
        choice("redraw", ["on-change", "every-step"]),
        number("tolerance", 0, 0.5, "any"),
      ),
    );
    session.on("run", () => this.rebuild());
    session.on("wanted", () => this.refresh());
  }

  add(key, input) {
    input.addEventListener("change", () => {
      this.editing = null;
      if (input.type === "number" && input.value === "") return this.refresh();
      // The options of the sampler that is left go back to their defaults.
      const left = key === "sampler" ? Object.keys(this.options[this.sampler] ?? {}) : [];
      this.session.change(
        { ...Object.fromEntries(left.map((name) => [name, undefined])), [key]: readInput(input) },
        { play: REPLAYED.includes(key) },
      );
    });
    return this.register(key, { input, wrapper: field(settingName(key), input) });
  }

  register(key, control) {
    // An answer to an earlier change must not move a control that is being dragged or typed in.
    control.input.addEventListener("input", () => (this.editing = control.input));
    control.input.addEventListener("blur", () => (this.editing = null));
    this.inputs.set(key, control);
    return control.wrapper;
  }

  /** While it is dragged, it asks for the value under the pointer as soon as the last one has come. */
  slider(key, label, max, step) {
    const value = h("span.value", { "aria-hidden": "true" });
    const input = h("input", { type: "range", min: 0, max, step, "aria-label": label });
    let drag = null;
    const isUnasked = (gesture) => gesture.asked !== input.value;
    const ask = (gesture) => {
      gesture.asked = input.value;
      return this.session.change({ [key]: +input.value }, { gesture });
    };
    input.addEventListener("input", async () => {
      value.textContent = input.value;
      const gesture = (drag ??= {});
      if (gesture.waiting) return;
      gesture.waiting = true;
      while (gesture === drag && isUnasked(gesture)) await ask(gesture);
      gesture.waiting = false;
    });
    const release = () => {
      if (drag && isUnasked(drag)) ask(drag);
      drag = this.editing = null;
    };
    // A drag that ends where it began fires no `change`.
    for (const type of ["change", "pointerup", "pointercancel"])
      input.addEventListener(type, release);
    const show = (number) => {
      input.max = Math.max(max, number);
      value.textContent = number;
    };
    const wrapper = h("div.slider", {}, h("b", {}, label), value, input, this.lines[key]);
    return this.register(key, { input, wrapper, show });
  }

  toggleFast() {
    const fast = !requestOf(this.session.wanted).fast;
    this.session.layer({ fast, experiment: null, draw: null }, { play: true });
  }

  /** Offer the styles of this run's model, and the options of its sampler. */
  rebuild() {
    const { about, recording } = this.session;
    const styles = choiceOptions(about.styles).map(([value, text]) => h("option", { value }, text));
    this.inputs.get("style").input.replaceChildren(...styles);
    if (this.sampler === recording.settings.sampler) return;
    for (const key in this.options[this.sampler]) this.inputs.delete(key);
    this.sampler = recording.settings.sampler;
    const own = Object.entries(this.options[this.sampler] ?? {});
    this.ownOptions.replaceChildren(...own.map(([key, one]) => this.add(key, optionInput(one))));
  }

  refresh() {
    const { session, help, lines } = this;
    if (!session.recording) return;
    const { lacks, styles, fast } = session.about;
    const values = session.settings;
    values.schedule ??= session.usual.schedule;
    if (!styles.includes(values.style)) values.style = styles[0]; // "human" means the first.
    for (const [key, { input, wrapper, show }] of this.inputs) {
      // The sliders stay in sight, with the reason why they do nothing.
      wrapper.hidden = !show && !session.recording.reads.includes(key);
      if (input === this.editing) continue;
      show?.(values[key]);
      input[input.type === "checkbox" ? "checked" : "value"] = values[key];
    }
    this.inputs.get("style").wrapper.hidden ||= styles.length < 2;

    const fixedRate = lacks.guidance ? 0 : this.fixedRates[values.guidance];
    this.gamma.disabled = fixedRate === 0;
    for (const key of ["mask_rate", "mask"]) this.inputs.get(key).input.disabled = fixedRate != null;
    const meanings = {
      gamma: help.guidance[values.guidance] ?? "",
      mask_rate: "The share of codes that the masked view lacks.",
    };
    for (const [key, meaning] of Object.entries(meanings)) {
      lines[key].textContent = session.idle[key] ?? meaning;
      lines[key].classList.toggle("idle", key in session.idle);
    }
    lines.mask_rate.hidden = Boolean(lacks.guidance);
    lines.sampler.textContent = lacks.diffusion ?? help.sampler[values.sampler] ?? "";
    this.fast.disabled = !fast;
    this.fast.setAttribute("aria-pressed", Boolean(fast) && requestOf(session.wanted).fast);
  }
}
