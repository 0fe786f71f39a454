// The whole run at once: a row a position, a column a step.

import { Emitter, clamp, h, svg, upTo } from "./dom.js";
import { confidenceColour } from "./run.js";

const CHART_FILLS = {
  mask: "var(--blank)",
  remasked: "var(--blank)",
  replaced: "var(--replaced)",
  pad: "var(--muted)",
  given: "var(--given)",
};
const CHART_HEIGHTS = { replaced: 0.4, pad: 0.1 }; // so that colour is not the only cue

/** Emits `seek`. */
export class Chart extends Emitter {
  constructor() {
    super();
    this.labels = h("div.chart-words", { "aria-hidden": "true" });
    this.picture = svg("svg", { preserveAspectRatio: "none", role: "img" });
    this.picture.ariaLabel = "When each position was written";
    this.playhead = h("div.playhead");
    this.axis = h("div.chart-axis", { "aria-hidden": "true" });
    const plot = h("div.chart-plot", {}, this.picture, this.playhead);
    const scrub = (event) => {
      if (event.buttons !== 1 || !this.run) return;
      const { left, width } = plot.getBoundingClientRect();
      const frame = Math.floor(((event.clientX - left) / width) * (this.run.last + 1));
      this.emit("seek", clamp(frame, 0, this.run.last));
    };
    plot.addEventListener("pointerdown", scrub);
    plot.addEventListener("pointermove", scrub);
    this.element = h("div.chart", {}, plot, this.labels, this.axis);
  }

  load(run) {
    this.run = run;
    this.picture.setAttribute("viewBox", `0 0 ${run.last + 1} ${run.length}`);
    this.picture.replaceChildren(...upTo(run.length).flatMap((position) => this.row(position)));
    this.labels.replaceChildren(...upTo(run.length).map((p) => h("span", {}, run.words[p] ?? "·")));
    this.axis.replaceChildren(
      ...[0, run.last].map((frame) => h("span", {}, `step ${run.step(frame)}`)),
    );
  }

  /** One bar for each stretch of steps in which the token stood still. */
  row(position) {
    const { run } = this;
    const starts = run.changesOf(position);
    return starts.map((start, index) => {
      const { word, confidence, ...cell } = run.cell(start, position);
      const isGiven = cell.kind === "word" && confidence == null;
      const kind = isGiven ? "given" : cell.kind;
      const since = isGiven ? run.origin(position) : `from step ${run.step(start)}`;
      const width = (starts[index + 1] ?? run.last + 1) - start;
      const height = CHART_HEIGHTS[kind] ?? 0.84;
      return svg(
        "rect",
        {
          x: start,
          y: position + (1 - height) / 2,
          width,
          height,
          "data-kind": kind,
          style: `fill: ${CHART_FILLS[kind] ?? confidenceColour(confidence)}`,
        },
        svg("title", {}, `${word}, ${since}`),
      );
    });
  }

  draw(frame) {
    this.playhead.style.left = `${(100 * (frame + 0.5)) / (this.run.last + 1)}%`;
  }
}
