// Two settings on one timeline.

import { describeSettings, settingsOf } from "../player/describe.js";
import { button, field, h, menu } from "../player/dom.js";
import { Run } from "../player/run.js";
import { TokenRow } from "../player/tokens.js";
import { Transport } from "../player/transport.js";
import { NO_BRANCH, NO_STEERING } from "./session.js";

export function versusPanel(session, thesis) {
  const withSettings = (changes) => (state) => ({
    ...state,
    settings: { ...state.settings, ...changes },
  });
  let [kept, asked] = [null, 0];
  const rivals = {
    unguided: ["No guidance", withSettings({ guidance: "none" })],
    thesis: ["The thesis's Algorithm 2", withSettings({ ...thesis, ...NO_BRANCH })],
    seed: ["The next seed", (state) => ({ ...state, seed: (state.seed + 1) % 2 ** 32 })],
    unsteered: ["Nothing painted or pinned", withSettings(NO_STEERING)],
    kept: [
      "The settings that you kept",
      ({ photo }) => ({ ...withSettings(photo === kept.photo ? {} : NO_STEERING)(kept), photo }),
    ],
  };
  const rival = menu(
    Object.entries(rivals).map(([key, [label]]) => [key, label]),
    { onchange: refresh },
  );
  rival.lastChild.disabled = true;
  const keep = button("Keep these settings as B", () => {
    kept = session.shown;
    rival.lastChild.disabled = false;
    rival.value = "kept";
    refresh();
  });
  const sides = ["A", "B"].map((name) => ({
    name,
    line: h("span.line"),
    row: new TokenRow(`Caption ${name}`),
  }));
  const transport = new Transport("Step of both");
  transport.on("frame", (frame) => {
    for (const { row } of sides) row.draw(Math.round((frame / transport.last) * row.run.last));
  });

  function describe(own, other) {
    const value = (recording, key) =>
      String(key === "seed" ? recording.seed : recording.settings[key]);
    const differs = (key) => value(own, key) !== value(other, key);
    const steered = Object.keys(NO_STEERING).some(
      (key) => differs(key) && own.settings[key].length,
    );
    return [
      own.model !== other.model && own.model,
      describeSettings(own, settingsOf(own.network).filter(differs)),
      steered && "painted, pinned or branched",
    ]
      .filter(Boolean)
      .join(" · ");
  }

  async function refresh() {
    if (!session.shown) return;
    const state = rivals[rival.value][1](session.shown);
    const turn = ++asked;
    element.setAttribute("aria-busy", true);
    sides[1].line.textContent = "is being written…";
    const onFault = (message) => (sides[1].line.textContent = message);
    const answer = await session.inspect("run", {}, { state, channel: "versus", onFault });
    if (!answer || turn !== asked) return;
    element.setAttribute("aria-busy", false);
    const runs = [new Run(session.recording), new Run(answer.recording)];
    for (const [index, { line, row }] of sides.entries()) {
      const [own, other] = [runs[index], runs[1 - index]];
      row.load(own, own.wordsNotIn(other));
      line.textContent = describe(own.recording, other.recording);
    }
    const longer = runs[0].last >= runs[1].last ? runs[0] : runs[1];
    transport.load(longer, longer.last);
  }

  const element = h(
    "div.stack.versus",
    {},
    h("div.row", {}, field("B has", rival), keep),
    sides.map(({ name, line, row }) =>
      h("div.stack", {}, h("h3", {}, `${name} `, line), row.element),
    ),
    transport.element,
  );
  return {
    title: "Side by side",
    line: "A follows the controls, and B differs as you choose. Underlined words are in only one of them.",
    refresh,
    element,
  };
}
