// Play, pause, speed and the scrubber.

import { Emitter, button, clamp, h, icon, menu } from "./dom.js";
import { passesText } from "./run.js";

const PLAY = "M8 5v14l11-7z";
const PAUSE = "M6 5h4v14H6zM14 5h4v14h-4z";
const RUN_SECONDS = 5;
const SLOWEST_FRAME_SECONDS = 0.4;

/** Emits `frame`. */
export class Transport extends Emitter {
  frame = 0;
  last = 0;
  playing = false;

  constructor(label) {
    super();
    this.toggle = button("", () => this.playOrPause(), { class: "play" });
    this.scrubber = h("input", {
      type: "range",
      min: 0,
      "aria-label": label,
      oninput: () => this.seek(+this.scrubber.value),
    });
    this.counter = h("span.counter");
    this.speed = menu(
      [0.25, 0.5, 1, 2, 4].map((v) => [v, `${v}×`]),
      { "aria-label": "Speed" },
    );
    this.speed.value = 1;
    this.element = h("div.transport", {}, this.toggle, this.scrubber, this.counter, this.speed);
    this.pause();
  }

  load(run, frame) {
    this.run = run;
    this.scrubber.max = this.last = run.last;
    this.seek(frame);
  }

  seek(frame) {
    this.pause();
    this.show(frame);
  }

  show(frame) {
    if (!this.run) return;
    this.scrubber.value = this.frame = clamp(frame, 0, this.last);
    const step = `Step ${this.run.step(this.frame)} of ${this.run.step(this.last)}`;
    // A step that reuses the last prediction costs no pass of the network.
    const { passes } = this.run.recording;
    const fewer = passes && passes < this.last ? [h("small", {}, ` ${passesText(passes)} in all`)] : [];
    this.counter.replaceChildren(step, ...fewer);
    this.scrubber.setAttribute("aria-valuetext", step);
    this.emit("frame", this.frame);
  }

  playOrPause() {
    if (this.playing) this.pause();
    else this.play();
  }

  play() {
    if (!this.run) return;
    this.seek(this.frame < this.last ? this.frame : 0);
    this.setPlaying(true);
    const frameSeconds = Math.min(RUN_SECONDS / this.last, SLOWEST_FRAME_SECONDS);
    let [reached, before] = [this.frame, performance.now()];
    const tick = (now) => {
      reached += (clamp(now - before, 0, 250) / 1000 / frameSeconds) * this.speed.value;
      before = now;
      if (Math.floor(reached) > this.frame) this.show(Math.floor(reached));
      if (this.frame < this.last) this.timer = requestAnimationFrame(tick);
      else this.pause();
    };
    this.timer = requestAnimationFrame(tick);
  }

  pause() {
    cancelAnimationFrame(this.timer);
    this.setPlaying(false);
  }

  setPlaying(playing) {
    this.playing = playing;
    this.toggle.replaceChildren(icon(playing ? PAUSE : PLAY));
    this.toggle.setAttribute("aria-label", playing ? "Pause" : "Play");
  }

  /** The arrows and space work anywhere on the page, unless a control has its own use for them. */
  listen(host) {
    document.addEventListener("keydown", (event) => {
      const path = event.composedPath();
      const ours = path.includes(host) || (path[0] === document.body && host.offsetParent);
      const taken = event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey;
      if (!ours || taken || path[0].matches("input, select, textarea")) return;
      const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (move) this.seek(this.frame + move * (event.shiftKey ? 10 : 1));
      else if (event.key === " " && !path[0].matches("button, summary")) this.playOrPause();
      else return;
      event.preventDefault();
    });
  }
}
