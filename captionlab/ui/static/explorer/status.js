// Under the caption: all that differs from the defaults, and what the last change did.

import { SETTING_NAMES, settingsOf } from "../player/describe.js";
import { button, h, plural } from "../player/dom.js";
import { NO_BRANCH } from "./session.js";

/** A chip for each setting or steering that is not the model's own. A click lets go of it. */
export function changedChips(session) {
  const { recording, defaults, shown } = session;
  const { hidden, pins, template, start, start_step } = recording.settings;
  const chip = (label, changes) =>
    button(`${label} ✕`, () => session.change(changes), {
      class: "chip",
      "aria-label": `Clear: ${label}`,
    });
  const [values, usual] = [
    { ...recording.settings, seed: recording.seed },
    { ...defaults, seed: 0 },
  ];
  const changed = settingsOf(recording.network).filter(
    (key) => values[key] != null && values[key] !== usual[key],
  );
  return [
    hidden.length && chip(`${plural(hidden.length, "code")} hidden`, { hidden: [] }),
    template && chip("template", { template: "" }),
    shown.setAside && chip(`${plural(pins.length, "pin")} until the next change`, {}),
    !shown.setAside && pins.length && chip(plural(pins.length, "pin"), { pins: [] }),
    start.length && chip(`branched at step ${start_step}`, NO_BRANCH),
    ...changed.map((key) =>
      chip(`${SETTING_NAMES[key]} ${values[key]}`, { [key]: usual[key] ?? session.schedule }),
    ),
  ].filter(Boolean);
}

/** `label` names the `earlier` run. */
export function changeLine({ run, tokens }, earlier, label = "Before") {
  if (!earlier) return "";
  const before = earlier.recording.caption;
  if (before === run.recording.caption) return h("span.note.moved", {}, whatMoved(run, earlier));
  const { size } = tokens.marked;
  const count = size ? `${plural(size, "changed word")}, underlined. ` : "";
  return h("span.note", {}, `${count}${label}: `, h("q", {}, before));
}

/** Two runs wrote the same words. Their chances when written may still differ. */
function whatMoved(run, earlier) {
  const moves = run.words
    .map((word, position) => {
      const [from, to] = [earlier, run].map((one) => one.cell(one.last, position).confidence);
      return { word, from, to, gain: from == null || to == null ? 0 : to - from };
    })
    .sort((a, b) => b.gain - a.gain);
  const list = (verb, some) =>
    some.length
      ? ` ${verb}: ${some.map(({ word, from, to }) => `“${word}” ${from}% → ${to}%`).join(", ")}.`
      : "";
  const rose = list("Chances that rose most", moves.filter(({ gain }) => gain > 0).slice(0, 3));
  const fell = list("Chances that fell most", moves.filter(({ gain }) => gain < 0).reverse().slice(0, 2));
  return `The caption stayed the same.${rose + fell || " No word's chance moved by a whole point."}`;
}
