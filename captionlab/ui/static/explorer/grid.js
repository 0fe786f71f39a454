// A caption for each pair of γ and mask rate. Cells fill one by one, so nobody waits for all.

import { button, h } from "../player/dom.js";
import { Panel } from "./widgets.js";

const GAMMAS = [0.5, 1.5, 2.5, 4];
const MASK_RATES = [0.1, 0.5, 0.9];
const RULE_WITH_A_RATE = "masked-contrast";

export function gridPanel(session, fixedRates) {
  // A cell shows what a click on it gives, which ends an experiment: so this is the person's own rule.
  const ownRule = () => session.settingsOf(session.changed({})).guidance;
  const hasRate = () => fixedRates[ownRule()] == null;
  const stateOf = ({ gamma, mask_rate }) =>
    session.changed({ gamma, mask_rate, ...(!hasRate() && { guidance: RULE_WITH_A_RATE }) });
  const cells = GAMMAS.flatMap((gamma) =>
    MASK_RATES.map((mask_rate) => ({
      gamma,
      mask_rate,
      element: button("", () => session.go(stateOf({ gamma, mask_rate }), { play: true })),
    })),
  );
  const table = h(
    "table.grid",
    {},
    h(
      "tr",
      {},
      h("td"),
      MASK_RATES.map((rate) => h("th", { scope: "col" }, `mask rate ${rate}`)),
    ),
    GAMMAS.map((gamma) =>
      h(
        "tr",
        {},
        h("th", { scope: "row" }, `γ ${gamma}`),
        cells.filter((cell) => cell.gamma === gamma).map((cell) => h("td", {}, cell.element)),
      ),
    ),
  );
  const otherRule = h("p.notice", { hidden: true });
  const panel = new Panel(
    {
      title: "γ × mask rate",
      line: "This photo and seed under twelve settings. New words are bold. Click a caption to watch it.",
      needs: "guidance",
    },
    otherRule,
    table,
  );
  let filledFor = null;

  function write({ element, caption }) {
    const shown = new Set(session.recording.caption.split(/[ ,]+/));
    const parts = caption
      ?.split(/([ ,]+)/)
      .map((part, index) => (index % 2 || shown.has(part) ? part : h("b", {}, part)));
    element.replaceChildren(...(parts ?? ["…"]));
  }

  panel.follow(session, async () => {
    const { shown, recording } = session;
    otherRule.hidden = hasRate();
    otherRule.textContent =
      `Your guidance, “${ownRule()}”, has no mask rate. ` +
      `These captions use “${RULE_WITH_A_RATE}”, and a click on one switches to it.`;
    const { settings } = recording;
    const key = JSON.stringify([shown.photo.id, recording.model, session.settingsOf(stateOf(cells[0]))]);
    for (const cell of cells) {
      const isShown = cell.gamma === settings.gamma && cell.mask_rate === settings.mask_rate;
      cell.element.setAttribute("aria-pressed", isShown && hasRate() && !shown.experiment);
      if (key !== filledFor) cell.caption = null;
      write(cell);
    }
    filledFor = key;
    const missing = cells.filter(({ caption }) => caption == null);
    for (const [cell, state] of missing.map((each) => [each, stateOf(each)])) {
      const answer = await session.inspect("caption", {}, { state });
      if (!answer || !panel.isOpen) return;
      cell.caption = answer.caption;
      write(cell);
    }
  });
  return panel;
}
