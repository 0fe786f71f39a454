// A caption for each pair of γ and mask rate. Cells fill one by one, so nobody waits for all.

import { settingsOf } from "../player/describe.js";
import { button, h } from "../player/dom.js";

const GAMMAS = [0.5, 1.5, 2.5, 4];
const MASK_RATES = [0.1, 0.5, 0.9];

export function gridPanel(session, fixedRates) {
  const mode = () =>
    fixedRates[session.settings.guidance] == null ? session.settings.guidance : "masked-contrast";
  const cells = GAMMAS.flatMap((gamma) =>
    MASK_RATES.map((mask_rate) => ({
      gamma,
      mask_rate,
      element: button("", () =>
        session.change({ guidance: mode(), gamma, mask_rate }, { play: true }),
      ),
    })),
  );
  const element = h(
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
  let filledFor = null;

  function write({ element, caption }) {
    const shown = new Set(session.recording.caption.split(/[ ,]+/));
    const parts = caption
      ?.split(/([ ,]+)/)
      .map((part, index) => (index % 2 || shown.has(part) ? part : h("b", {}, part)));
    element.replaceChildren(...(parts ?? ["…"]));
  }

  async function refresh() {
    const { shown } = session;
    if (!shown) return;
    const settings = { ...session.recording.settings, ...shown.setAside, guidance: mode() };
    const key = JSON.stringify([
      shown.photo.id,
      shown.model,
      shown.seed,
      { ...settings, gamma: 0, mask_rate: 0 },
    ]);
    for (const cell of cells) {
      const isShown = cell.gamma === settings.gamma && cell.mask_rate === settings.mask_rate;
      cell.element.setAttribute(
        "aria-pressed",
        isShown && mode() === session.settings.guidance,
      );
      if (key !== filledFor) cell.caption = null;
      write(cell);
    }
    filledFor = key;
    for (const cell of cells.filter(({ caption }) => caption == null)) {
      const state = {
        ...shown,
        settings: { ...settings, gamma: cell.gamma, mask_rate: cell.mask_rate },
      };
      const answer = await session.inspect("caption", {}, { state });
      if (!answer || element.hidden) return;
      cell.caption = answer.caption;
      write(cell);
    }
  }

  return {
    title: "γ × mask rate",
    line: "This photo and seed under twelve settings. New words are bold. Click a caption to watch it.",
    available: () => settingsOf(session.recording.network).includes("gamma"),
    refresh,
    element,
  };
}
