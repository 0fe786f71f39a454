// Plays a recording with no server. The app, exported pages and notebooks each arrange its parts.

import { Boards } from "./boards.js";
import { Chart } from "./chart.js";
import { h, note, plural, prefersStill } from "./dom.js";
import { Run } from "./run.js";
import { TokenRow, tokenLegend } from "./tokens.js";
import { Transport } from "./transport.js";

export const CHART_LINE =
  "Each row is a position in the caption, and time runs to the right. Drag to scrub.";
const HOW_IT_PICKS =
  "The pick shares the most phrases with the others, and names the colours that the model " +
  "expects of the photo if it predicts any. No human caption is consulted.";
const HOW_IT_WRITES = {
  random: "Masked positions become words, in random order.",
  confidence: "Masked positions become words, the surest first.",
  "left-to-right": "Masked positions become words, from left to right.",
  remask: "Masked positions become words, and a doubtful word may be masked again.",
  autoregressive: "One word at a time, from left to right.",
  captionant: "Every word at once, in a single pass.",
};

export class Player {
  boards = new Boards();
  tokens = new TokenRow("Caption", true);
  transport = new Transport("Step");
  chart = new Chart();
  hovered = null;
  selected = null;
  /** (L, N) percent, or nothing yet: how much each word relied on each code. */
  heat = () => this.run.recording.attention;

  constructor() {
    this.line = h("span.line");
    this.spoken = h("output.unseen", { "aria-label": "Finished caption" });
    this.others = h("details.others", { hidden: true });
    this.notice = h("p.notice", { role: "status", hidden: true });
    this.remark = h("p.note.remark", { hidden: true });
    this.legend = tokenLegend();
    this.caption = h(
      "section.caption",
      {},
      h("h2", {}, "Caption ", this.line),
      this.notice,
      this.tokens.element,
      this.spoken,
      this.transport.element,
      this.legend,
      this.remark,
      this.others,
    );

    this.transport.on("frame", (frame) => {
      this.tokens.draw(frame);
      this.chart.draw(frame);
      this.boards.mark({ masked: this.run.maskedCodes(frame) });
    });
    this.chart.on("seek", (frame) => this.transport.seek(frame));
    this.tokens.on("hover", (position) => {
      this.hovered = position;
      this.light();
    });
  }

  /** Show a finished run, with the words marked that differ from `earlier`'s. */
  load(recording, earlier = null) {
    const run = (this.run = new Run(recording));
    const { scene, others, settings } = recording;
    this.boards.load(scene);
    this.boards.mark({ hidden: new Set(settings.hidden) });
    this.tokens.load(run, earlier ? run.differences(earlier) : undefined);
    this.chart.load(run);
    this.transport.load(run, run.last);
    this.line.textContent =
      HOW_IT_WRITES[recording.network === "diffusion" ? settings.order : recording.network] ?? "";
    this.spoken.textContent = recording.caption;
    this.notice.textContent = scene.notice;
    this.notice.hidden = !scene.notice;
    this.remark.textContent = recording.remark ?? "";
    this.remark.hidden = !recording.remark;
    this.others.hidden = !others.length;
    this.others.replaceChildren(
      h(
        "summary",
        {},
        `${plural(others.length + 1, "caption")} were drawn, and this one was picked. Show the others.`,
      ),
      note(HOW_IT_PICKS),
      h(
        "ul",
        {},
        others.map((other) => h("li", {}, other)),
      ),
    );
    this.select(this.selected < run.length ? this.selected : null);
  }

  /** Play from the start, unless the person has asked for less motion. */
  autoplay(transport = this.transport) {
    if (!prefersStill()) transport.play();
  }

  select(position) {
    this.selected = position;
    this.tokens.select(position);
    this.light();
  }

  light() {
    const position = this.hovered ?? this.selected;
    const word = this.run?.words[position];
    this.boards.mark({ heat: (word && this.heat()?.[position]) || null });
  }
}

export const chartCard = (player) =>
  h("section.card", {}, h("h2", {}, "Whole run"), note(CHART_LINE), player.chart.element);
