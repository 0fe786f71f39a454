// Why this word: the codes that it relied on, and its rivals in each guidance branch.

import { button, h, note, plural } from "../player/dom.js";
import { Panel, bar, percentText, refill, segments } from "./widgets.js";

const BRANCHES = [
  ["full", "Whole"],
  ["masked", "Masked"],
  ["guided", "Guided"],
];
const METHOD_LINES = {
  attention: "Bright codes are those that the word attended to. It is quick, and only a hint.",
  occlusion: "Bright codes are those whose hiding makes the word less likely.",
};
const SETTLE_MS = 120;

export function whyTool(session, player, repair) {
  const method = segments(
    "Regions",
    [
      ["attention", "Attention"],
      ["occlusion", "Occlusion"],
    ],
    () => player.light(),
  );
  const [heading, table, methodLine] = [h("h3"), h("table.candidates"), note()];
  const redraw = button("Redraw this word", () => repair.redraw(player.selected));
  const regions = h("div.stack", {}, h("div.row", {}, method, redraw), methodLine);
  const lacking = note();
  const line = "Click a word to see the words that it beat.";
  const tool = new Panel({ title: "Why", line }, heading, table, regions, lacking);
  const canAsk = () => session.isDiffusion && session.live;
  const hasMaps = !session.server.isLocal;
  method.hidden = methodLine.hidden = !hasMaps;

  let measured = {};
  player.heat = () => {
    if (!canAsk() || !hasMaps) return session.recording.attention;
    const [name, known] = [method.value, measured];
    if (!(name in known)) {
      known[name] = null;
      session.inspect("regions", { method: name }, { channel: name }).then((answer) => {
        known[name] = answer;
        if (answer) player.light();
      });
    }
    const peak = known[name]?.drops?.[player.selected];
    const drop = peak == null ? "" : ` The largest drop is ${plural(peak, "percentage point")}.`;
    methodLine.textContent = known[name] ? METHOD_LINES[name] + drop : "Measuring…";
    return known[name]?.heat;
  };

  function show(position, columns, rows) {
    const name = (word) => (word === "[PAD]" ? "(end)" : word);
    const label = (word) =>
      canAsk()
        ? button(name(word), () => repair.pin(position, word), { title: "Pin it here" })
        : name(word);
    refill(table, [
      h(
        "tr",
        {},
        h("td"),
        columns.map(([, title]) => h("th", { scope: "col" }, title)),
      ),
      ...rows.map(([word, ...shares]) =>
        h(
          "tr",
          {},
          h("th", { scope: "row" }, label(word)),
          shares.map((share, index) =>
            h("td", {}, bar(share, columns[index][0]), percentText(share)),
          ),
        ),
      ),
    ]);
  }

  async function refresh() {
    if (!tool.isOpen || !player.run) return;
    const { run, transport } = player;
    if (player.selected == null) {
      const sureness = run.words.map((_, position) => run.cell(run.last, position).confidence ?? 100);
      player.select(Math.max(sureness.indexOf(Math.min(...sureness)), 0));
    }
    const position = player.selected;
    // For a word that is there, the step that matters is the one that wrote it.
    const isMasked = run.recording.tokens[transport.frame][position] === run.recording.mask;
    const written = isMasked ? transport.frame : run.writtenAt(position, transport.frame);
    const isGiven = !isMasked && !written;
    const frame = Math.max(isGiven ? transport.frame : written, 1);
    const title = isGiven
      ? `Position ${position + 1} is ${run.origin(position)}. If it were free at step ${run.step(frame)}:`
      : `Candidates for position ${position + 1} at step ${run.step(frame)}`;
    regions.hidden = !canAsk();
    lacking.textContent = session.about.lacks.diffusion ?? "";
    if (canAsk()) {
      const answer = await session.inspect("candidates", { frame, position });
      if (!answer) return;
      show(position, BRANCHES, answer.candidates);
    } else {
      show(
        position,
        [["guided", "Probability"]],
        run.alternatives(frame, position).map(([word, p]) => [word, p / 100]),
      );
    }
    heading.textContent = title;
  }

  let timer;
  player.transport.on("frame", () => {
    clearTimeout(timer);
    timer = setTimeout(() => player.transport.playing || refresh(), SETTLE_MS);
  });
  player.transport.toggle.addEventListener("click", () => player.transport.playing || refresh());
  player.tokens.on("pick", (position) => {
    if (repair.tool.isOpen) return;
    player.select(position);
    if (tool.isOpen) refresh();
    tool.open();
  });
  tool.on("toggle", () => (tool.isOpen ? refresh() : player.select(null)));
  return { tool, table, forget: () => (measured = {}) };
}
