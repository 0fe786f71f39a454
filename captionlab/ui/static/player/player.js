// Plays a recording with no server. The app, exported pages and notebooks each arrange its parts.

import { Boards } from "./boards.js";
import { Change } from "./change.js";
import { Chart } from "./chart.js";
import { h, note, plural, prefersStill } from "./dom.js";
import { Run, passesText } from "./run.js";
import { TokenRow, legendOf } from "./tokens.js";
import { Transport } from "./transport.js";

export const CHART_LINE =
  "Each row is a position in the caption, and time runs to the right. Drag to scrub.";

export class Player {
  boards = new Boards();
  tokens = new TokenRow("Caption", true);
  transport = new Transport("Step");
  chart = new Chart();
  hovered = null;
  selected = null;
  /** (L, N) percent, or nothing yet: how much each word relied on each code. */
  heat = () => this.run.recording.attention;

  /** `hint` tells how to get a second caption, on a page that can make one. */
  constructor(hint) {
    this.change = new Change(hint);
    this.author = h("span.author");
    this.method = h("span.line.method");
    this.spoken = h("output.unseen", { "aria-label": "Finished caption" });
    this.others = h("details.others", { hidden: true });
    this.notice = h("p.notice", { role: "status", hidden: true });
    this.remark = h("p.note.remark", { hidden: true });
    this.caption = h(
      "section.caption",
      {},
      h("h2", {}, "Caption ", this.author, " ", this.method),
      this.tokens.element,
      this.spoken,
      this.transport.element,
      this.change.element,
      this.remark,
      this.notice,
    );
    this.legend = h("ul.legend", { "aria-label": "Legend" });
    this.footnotes = h("div.footnotes", {}, this.legend, this.others);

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

  /** Show a finished run above the `earlier` one. `wording` is passed to `Change.show`. */
  load(recording, earlier = null, wording = {}) {
    const run = (this.run = new Run(recording));
    const { scene, others, settings, passes } = recording;
    this.boards.load(scene);
    this.boards.mark({ hidden: new Set(settings.hidden) });
    this.tokens.load(run, earlier ? run.differences(earlier) : undefined);
    this.change.show(run, earlier, wording);
    this.chart.load(run);
    this.legend.replaceChildren(...legendOf(run));
    this.transport.load(run, run.last);
    const cost = passes ? `, in ${passesText(passes)}` : "";
    this.author.textContent = `by ${recording.model}${cost}.`;
    this.method.textContent = this.method.title = recording.method;
    this.spoken.textContent = recording.caption;
    this.notice.textContent = scene.notice;
    this.notice.hidden = !scene.notice;
    this.remark.textContent = recording.remark;
    this.remark.hidden = !recording.remark;
    this.others.hidden = !others.length;
    this.others.replaceChildren(
      h(
        "summary",
        {},
        `${plural(others.length + 1, "caption")} were drawn, and this one was picked. Show the others.`,
      ),
      note("The pick rests on the model's own draws and guesses. No human caption is consulted."),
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

export const stageCard = ({ boards, caption, footnotes }) =>
  h("div.card.stage", {}, boards.element, caption, footnotes);

export const chartCard = (player) =>
  h("section.card", {}, h("h2", {}, "Whole run"), note(CHART_LINE), player.chart.element);
