// All that differs from the model's defaults, so that no setting acts unseen.

import { describeSettings, settingIn } from "../player/describe.js";
import { button, h, plural } from "../player/dom.js";
import { requestOf } from "./state.js";
import { refill } from "./widgets.js";

/** A click on a chip lets go of it. When the last one goes, `fallback` takes the focus. */
export function changedChips(session, fallback) {
  const element = h("div.chips");
  const chip = (label, clear) =>
    button(`${label} ✕`, clear, { class: "chip", "aria-label": `Clear: ${label}` });

  session.on("run", () => {
    const { recording, about, usual, shown } = session;
    const { experiment, draw } = shown;
    const unclaimed = new Set(
      recording.reads.filter((key) => (settingIn(recording, key) ?? usual[key]) !== usual[key]),
    );
    /** A temporary layer is one chip, which names the settings that it is the highest to set. */
    function layer(name, settings, ending) {
      const keys = Object.keys(settings).filter((key) => unclaimed.delete(key));
      const label = keys.length ? `${name}: ${describeSettings(recording, keys)}` : name;
      return chip(label, () => session.layer(ending));
    }
    const own = (label, ...keys) =>
      chip(label, () => session.change(Object.fromEntries(keys.map((key) => [key, undefined]))));

    const layers = [
      draw && layer(draw.label, draw.settings, { draw: null }),
      experiment && layer(experiment.name, experiment.settings, { experiment: null, draw: null }),
      requestOf(shown).fast && about.fast && layer("Fast", about.fast, { fast: false, draw: null }),
    ];
    const { hidden, pins, template, start, start_step } = experiment ? {} : shown.here;
    const chips = [
      ...layers,
      hidden?.length && own(`${plural(hidden.length, "code")} painted out`, "hidden"),
      template && own("template", "template"),
      pins?.length && own(plural(pins.length, "pin"), "pins"),
      start?.length && own(`Branched at step ${start_step ?? 0}`, "start", "start_step"),
      ...[...unclaimed].map((key) => own(describeSettings(recording, [key]), key)),
    ];
    refill(element, chips.filter(Boolean), fallback);
  });
  return element;
}
