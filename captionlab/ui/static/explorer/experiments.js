// Named experiments: one click, one sentence, and the caption above the one without it.

import { button, h } from "../player/dom.js";
import { refill } from "./widgets.js";

export function experimentsBar(session) {
  const row = h("div.row");
  const element = h(
    "section.experiments",
    { "aria-label": "Experiments" },
    h("h2", {}, "Experiments"),
    row,
  );

  function toggle(name) {
    const experiment = session.wanted.experiment?.name === name ? null : { name };
    session.layer({ experiment, draw: null }, { play: Boolean(experiment) });
  }

  let listed = null;
  session.on("wanted", () => {
    if (!session.about) return;
    if (listed !== session.about.name) {
      listed = session.about.name;
      const buttons = session.about.experiments.map(({ name, lacking }) =>
        button(name, () => toggle(name), { disabled: Boolean(lacking), title: lacking || null }),
      );
      refill(row, buttons);
    }
    for (const each of row.children)
      each.setAttribute("aria-pressed", each.textContent === session.wanted.experiment?.name);
  });
  return element;
}
