// One visitor's state: the run that is wanted, the run that is shown, and the way back.

import { Emitter } from "../player/dom.js";
import { Fault } from "./server.js";

const GONE = 410;
const MOST_UNDO = 50;
export const NO_BRANCH = { start: [], start_step: 0 };
export const NO_STEERING = { ...NO_BRANCH, hidden: [], pins: [], template: "" };

export const plainState = ({ photo, model, settings, seed }) => ({
  photo: photo.id,
  model,
  settings,
  seed,
});

/**
 * A state is {photo: {id, resend?}, model, settings, seed}; its settings lie over the model's defaults.
 * Emits `run` when another run is shown, `wanted`, `busy` and `fault`.
 */
export class Session extends Emitter {
  wanted = { photo: {}, model: null, settings: {}, seed: 0 };
  shown = null;
  history = [];
  defaults = {};
  choices = 0;
  pending = 0;

  constructor(server) {
    super();
    this.server = server;
  }

  get settings() {
    return { ...this.defaults, ...this.wanted.settings };
  }

  get isDiffusion() {
    return this.recording?.network === "diffusion";
  }

  nextSeed() {
    return (this.wanted.seed + 1) % 2 ** 32;
  }

  /** Change some settings or the seed, and rerun. Resolves to whether the new run is shown. */
  change(changes, { whilePinned, ...options } = {}) {
    return this.go(this.changed(changes, whilePinned), options);
  }

  /** The wanted state with `changes`. Settings given `whilePinned` go back when the pins are gone. */
  changed({ seed = this.wanted.seed, ...changes }, whilePinned) {
    let { setAside } = this.wanted;
    if (whilePinned)
      setAside ??= Object.fromEntries(
        Object.keys(whilePinned).map((key) => [key, this.settings[key]]),
      );
    const released = changes.pins?.length === 0;
    const implied = {
      ...("steps" in changes && NO_BRANCH),
      ...(released && setAside),
      ...whilePinned,
    };
    const settings = { ...this.wanted.settings, ...implied, ...changes };
    return { ...this.wanted, seed, settings, setAside: released ? undefined : setAside };
  }

  /** Another photo keeps the settings, but not what was painted or pinned on this one. */
  choose(photo) {
    this.choices++;
    return this.go({ ...this.changed(NO_STEERING), photo }, { play: true });
  }

  undo() {
    return this.go(this.history.pop(), { remember: false });
  }

  async go(state, { play = false, remember = true, onFault } = {}) {
    this.want(state);
    const scene =
      state.photo !== this.shown?.photo || state.model !== this.shown?.model || !this.live;
    try {
      const answer = await this.busy(this.ask("run", { scene }, { state }));
      if (!answer) return false;
      answer.recording.scene ??= this.recording.scene;
      state.photo.id = answer.photo;
      if (remember && this.shown) this.history = [...this.history.slice(-MOST_UNDO), this.shown];
      this.show({ ...state, model: answer.recording.model }, answer, play);
      return true;
    } catch (fault) {
      if (this.shown) this.want(this.shown);
      this.report(fault, onFault);
      return false;
    }
  }

  /** Caption a photo, or open an exported run. */
  async open(file) {
    const choice = ++this.choices;
    const action =
      /\.json$/i.test(file.name) || file.type === "application/json" ? "open" : "upload";
    const photo = {
      resend: async () => {
        const answer = await this.server.send(action, file, this.upload?.id);
        photo.id = answer.photo;
        this.upload = photo;
        return answer;
      },
    };
    try {
      const answer = await this.busy(photo.resend());
      if (choice !== this.choices) return;
      if (action === "upload") return await this.choose(photo);
      this.server.cancel("run");
      const { settings, seed } = answer.recording;
      this.show({ photo, model: answer.model, settings, seed }, answer, false);
    } catch (fault) {
      this.report(fault);
    }
  }

  /** Ask about a run: by default the one that is shown. A forgotten upload is sent again. */
  async ask(action, values = {}, { state = this.shown, channel = action } = {}) {
    const send = () => this.server.ask(action, { ...plainState(state), ...values }, channel);
    try {
      return await send();
    } catch (fault) {
      if (fault.status !== GONE) throw fault;
      const turn = this.server.cancel(channel);
      await state.photo.resend();
      return this.server.newest.get(channel) === turn ? send() : null;
    }
  }

  /** `ask`, for an answer that is worthless once another run is shown. A fault gives null too. */
  async inspect(action, values, { onFault, ...options } = {}) {
    const { recording } = this;
    try {
      const answer = await this.ask(action, values, options);
      return recording === this.recording ? answer : null;
    } catch (fault) {
      this.report(fault, onFault);
      return null;
    }
  }

  want(state) {
    this.wanted = state;
    this.emit("wanted");
  }

  show(state, answer, play) {
    const { recording, defaults, models, styles, schedule, sight } = answer;
    const samePhoto = state.photo === this.shown?.photo;
    Object.assign(this, { shown: state, recording, defaults, models, styles, schedule, sight });
    Object.assign(this, { live: answer.live ?? true, modelExamples: answer.examples ?? [] });
    this.wanted = state;
    this.emit("run", { play, samePhoto });
    this.emit("wanted");
  }

  async busy(promise) {
    this.emit("busy", ++this.pending > 0);
    try {
      return await promise;
    } finally {
      // Waiting a moment keeps an upload and the run that follows it from flickering.
      setTimeout(() => this.emit("busy", --this.pending > 0));
    }
  }

  report(fault, onFault = (message) => this.emit("fault", message)) {
    if (!(fault instanceof Fault)) throw fault;
    onFault(fault.message);
  }
}
