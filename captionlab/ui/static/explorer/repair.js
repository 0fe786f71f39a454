// Pins, templates, redrawing one word, and branching.

import { button, field, h, note, upTo } from "../player/dom.js";
import { Panel, form, segments } from "./widgets.js";

export function repairTool(session, player) {
  const template = h("input", {
    type: "text",
    maxlength: 1000,
    "aria-label": "Template",
  });
  const place = h("input", { type: "number", min: 1, value: 4, required: true });
  const word = h("input", { type: "text", required: true, maxlength: 100, autocapitalize: "none" });
  const onClick = segments("A click on a word", [
    ["redraw", "Redraws it"],
    ["pin", "Pins or frees it"],
  ]);
  const branchButton = button("Branch", branch, {
    title: "Keep what is written at this step, and finish it with a new seed",
  });

  /** Those that the person made, which do not include the ones that a redraw holds. */
  const ownPins = () => session.wanted.here.pins ?? [];
  const pinsBut = (position) => ownPins().filter(([other]) => other !== position);

  function pin(position, token, options) {
    // A word pinned beyond pinned padding makes the caption longer.
    const kept = pinsBut(position).filter(([other, pinned]) =>
      token === "[PAD]" ? other < position : pinned !== "[PAD]" || other > position,
    );
    return session.change({ pins: [...kept, [position, token]] }, options);
  }

  /** At temperature 0 a new seed would write the same words again. */
  const anew = () => ({ seed: session.nextSeed(), temperature: session.settings.temperature || 1 });

  /** Hold every other word and draw once, untruncated: a consensus would return the same word. */
  function redraw(position) {
    const { words, length } = player.run;
    const end = Math.max(words.length, position + 1);
    const pins = upTo(words.length)
      .filter((other) => other !== position)
      .map((other) => [other, words[other]]);
    if (end < length) pins.push([end, "[PAD]"]);
    const settings = { ...anew(), pins, template: "", start: [], samples: 1, top_p: 1 };
    session.layer({ draw: { label: `Word ${position + 1} redrawn`, settings } });
  }

  function branch() {
    const {
      run,
      transport: { frame },
    } = player;
    const step = run.step(frame);
    const settings = { ...anew(), start: run.recording.tokens[frame], start_step: step };
    const draw = { label: `Branched at step ${step}`, settings, lasts: true };
    session.layer({ draw }, { play: true });
  }

  // Naming `start` ends a branch, whose words would not fit the template.
  const fillIn = (onFault) =>
    session.change({ template: template.value, pins: [], start: [] }, { onFault, play: true });
  const tool = new Panel(
    { title: "Pin", line: "Give the model some words, and it writes the rest.", needs: "diffusion" },
    form(session, "Fill in", fillIn, template),
    note("Each ___ is one word. End with ... to let the caption go on."),
    form(
      session,
      "Pin it",
      (onFault) => pin(place.value - 1, word.value.trim(), { onFault }),
      field("Position", place),
      field("Word", word),
    ),
    h("div.field", {}, h("span", {}, "A click on a word"), onClick),
    branchButton,
  );

  player.tokens.on("pick", (position) => {
    if (!tool.isOpen) return;
    place.value = position + 1;
    if (onClick.value === "redraw") redraw(position);
    else if (pinsBut(position).length < ownPins().length)
      session.change({ pins: pinsBut(position) });
    else pin(position, player.run.words[position] ?? "[PAD]");
  });
  player.transport.on("frame", (frame) => {
    const finished = frame === player.run.last;
    branchButton.disabled = finished;
    branchButton.textContent = finished
      ? "Scrub back to branch from a step"
      : `Branch from step ${player.run.step(frame)}`;
  });
  let example = "";
  session.on("run", () => {
    place.max = player.run.length;
    // What the person typed stays; an example gives way to that of the next model.
    if (template.value === example) template.value = session.about.template;
    example = session.about.template;
    if (session.settings.template) template.value = session.settings.template;
  });
  return { tool, pin, redraw };
}
