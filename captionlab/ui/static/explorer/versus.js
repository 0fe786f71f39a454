// Two settings on one timeline.

import { describeSettings, differingSettings } from "../player/describe.js";
import { button, field, h, menu, note } from "../player/dom.js";
import { Run } from "../player/run.js";
import { TokenRow } from "../player/tokens.js";
import { Transport } from "../player/transport.js";
import { STEERING, lent, withLayers, without } from "./state.js";
import { Panel } from "./widgets.js";

const KEPT = "The settings that you kept";

/** The runs that B can be, as label → state. One that would be A again is not offered. */
function rivalsOf(session, kept) {
  const { shown, recording, about } = session;
  const { photo } = shown;
  const { seed, settings, reads, guided } = recording;
  const variant = (changed) => lent(photo, about.name, { seed, ...changed });
  const canBeFast = about.fast && !shown.fast && !shown.experiment;
  const isSteered = STEERING.some((key) => settings[key].length);
  const keptSettings = kept && without(kept.here, photo === kept.photo ? [] : STEERING);
  const rivals = [
    ["No guidance", guided && variant({ ...settings, guidance: "none" })],
    ["The fast settings", canBeFast && withLayers(shown, { fast: true, draw: null })],
    ["The next seed", reads.includes("seed") && variant({ ...settings, seed: session.nextSeed() })],
    ["Nothing painted or pinned", isSteered && variant(without(settings, STEERING))],
    ...about.siblings.map((model) => [`The model ${model}`, lent(photo, model, { seed })]),
    [KEPT, kept && lent(photo, kept.lentModel, keptSettings)],
  ];
  return new Map(rivals.filter(([, state]) => state));
}

export function versusPanel(session) {
  let [kept, chosen, asked] = [null, null, 0];
  const choose = (label) => {
    chosen = label;
    refresh();
  };
  const rival = menu([], { onchange: () => choose(rival.value) });
  const keep = button("Keep these settings as B", () => {
    const { shown, about, recording } = session;
    kept = lent(shown.photo, about.name, { ...recording.settings, seed: recording.seed });
    choose(KEPT);
  });
  const sides = ["A", "B"].map((name) => ({
    name,
    line: h("span.line"),
    row: new TokenRow(`Caption ${name}`),
  }));
  const verdict = note();
  const transport = new Transport("Step of both");
  transport.on("frame", (frame) => {
    for (const { row } of sides) row.draw(Math.round((frame / transport.last) * row.run.last));
  });

  function describe(own, other) {
    const steered = STEERING.some(
      (key) => own.settings[key].length && `${own.settings[key]}` !== `${other.settings[key]}`,
    );
    return [
      own.model === other.model ? describeSettings(own, differingSettings(own, other)) : own.model,
      steered && "painted, pinned or branched",
    ]
      .filter(Boolean)
      .join(" · ");
  }

  async function refresh() {
    const rivals = rivalsOf(session, kept);
    rival.replaceChildren(...[...rivals.keys()].map((label) => h("option", {}, label)));
    if (rivals.has(chosen)) rival.value = chosen;
    const turn = ++asked;
    both.hidden = !rivals.size;
    verdict.textContent = rivals.size ? "" : "Keep these settings as B, and then change some.";
    if (!rivals.size) return;
    both.setAttribute("aria-busy", true);
    sides[1].line.textContent = "is being written…";
    const onFault = (message) => (sides[1].line.textContent = message);
    const state = rivals.get(rival.value);
    const answer = await session.inspect("run", {}, { state, channel: "versus", onFault });
    if (!answer || turn !== asked) return;
    both.setAttribute("aria-busy", false);
    const runs = [new Run(session.recording), new Run(answer.recording)];
    for (const [index, { line, row }] of sides.entries()) {
      const [own, other] = [runs[index], runs[1 - index]];
      row.load(own, own.wordsNotIn(other));
      line.textContent = describe(own.recording, other.recording);
    }
    const [a, b] = runs.map(({ recording: { tokens, confidence } }) => `${[tokens, confidence]}`);
    if (a === b) verdict.textContent = "A and B are the same run, step for step. Change a setting.";
    const longer = runs[0].last >= runs[1].last ? runs[0] : runs[1];
    transport.load(longer, longer.last);
  }

  const both = h(
    "div.stack.versus",
    {},
    sides.map(({ name, line, row }) =>
      h("div.stack", {}, h("h3", {}, `${name} `, line), row.element),
    ),
    transport.element,
  );
  const panel = new Panel(
    {
      title: "Side by side",
      line: "A follows the controls, and B differs as you choose. Underlined words are in only one of them.",
    },
    h("div.row", {}, field("B has", rival), keep),
    both,
    verdict,
  );
  panel.follow(session, refresh);
  return panel;
}
