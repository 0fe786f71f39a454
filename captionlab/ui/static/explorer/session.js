// One visitor's state: the run that is wanted, the run that is shown, and the way back.

import { Emitter } from "../player/dom.js";
import { Fault, GONE, NOT_FOUND, UNREACHABLE } from "./server.js";
import { FRESH, lent, requestOf, withChanges, withLayers, withPhoto } from "./state.js";

const MOST_UNDO = 50;
const RETRY_MS = 1500;

/**
 * Takes the states of `state.js` to the server.
 * Emits `run` and then `shown` for each new run, and `wanted`, `busy`, `fault` and `notFound`.
 */
export class Session extends Emitter {
  wanted = { ...FRESH, photo: {} };
  shown = null;
  history = [];
  about = null; // the model that wrote the run that is shown
  choices = 0;
  pending = 0;

  /** `samplerOptions` has the schema of each sampler's own options. */
  constructor(server, samplerOptions) {
    super();
    Object.assign(this, { server, samplerOptions });
  }

  /** The value of each setting when nobody has set it. */
  get usual() {
    if (!this.about) return {};
    const { defaults, schedule } = this.about;
    const options = Object.entries(this.samplerOptions[this.recording.settings.sampler] ?? {});
    return {
      ...Object.fromEntries(options.map(([key, option]) => [key, option.default])),
      ...defaults,
      schedule: defaults.schedule ?? schedule,
      seed: 0,
    };
  }

  /** The settings that are wanted, with all the layers laid on. */
  get settings() {
    return this.settingsOf(this.wanted);
  }

  settingsOf(state) {
    const { settings, fast, over, seed } = requestOf(state);
    return { ...this.usual, ...settings, ...(fast && this.about?.fast), ...over, seed };
  }

  get isDiffusion() {
    return this.recording?.network === "diffusion";
  }

  nextSeed() {
    return (this.settings.seed + 1) % 2 ** 32;
  }

  /** The person changes some settings. Resolves to whether the new run is shown. */
  change(changes, options) {
    return this.go(this.changed(changes), options);
  }

  changed(changes) {
    return withChanges(this.wanted, changes, this.usual, this.about?.fast ?? {});
  }

  /** Put temporary layers on, or take them off. */
  layer(layers, options) {
    return this.go(withLayers(this.wanted, layers), options);
  }

  /** The photo that another tab or a reload names. Only an upload of this page can be sent again. */
  photoWithId(id) {
    const known = [this.wanted.photo, this.upload].find((photo) => photo?.id === id);
    const resend = async () => {
      throw new Fault("The server no longer holds your photo. Upload it again.", GONE);
    };
    return known ?? (id?.startsWith("upload:") ? { id, resend } : { id });
  }

  choose(photo, onFault) {
    this.choices++;
    return this.go(withPhoto(this.wanted, photo), { play: true, onFault });
  }

  /** Keep the photo, and start from the defaults of a `model` or of the `faithful` one. */
  chooseModel(choice) {
    return this.go({ ...FRESH, photo: this.wanted.photo, ...choice }, { play: true });
  }

  undo() {
    const state = this.history.pop();
    if (!state.opened) return this.go(state, { remember: false });
    this.server.cancel("run");
    this.show(state, state.opened);
  }

  remember() {
    if (this.shown) this.history = [...this.history.slice(-MOST_UNDO), this.shown];
  }

  /** After a cut in the network, do `again` once more, for as long as it is `stillWanted`. */
  retries(fault, stillWanted, again) {
    if (fault.status !== UNREACHABLE) return false;
    this.emit("fault", `${fault.message} Your change is kept, and will be sent again.`);
    setTimeout(() => stillWanted() && again(), RETRY_MS);
    return true;
  }

  /** The runs of one `gesture`, such as a drag, count as one change. */
  async go(state, options = {}) {
    const { play = false, remember = true, gesture, onFault } = options;
    this.want(state);
    try {
      const answer = await this.busy(this.run(state));
      if (!answer) return false;
      answer.recording.scene ??= this.recording.scene;
      state.photo.id = answer.photo;
      const continues = Boolean(gesture) && gesture === this.gesture;
      if (remember && !continues) this.remember();
      this.show(state, answer, { play, gesture, continues });
      return true;
    } catch (fault) {
      const again = () => this.go(state, options);
      if (this.retries(fault, () => this.wanted === state, again)) return false;
      if (this.shown) this.want(this.shown);
      // An experiment that cannot be done ends, and its photo is shown as it is.
      const isPlain = state.photo === this.shown?.photo && !this.shown.experiment;
      const ends = state.experiment && !state.experiment.settings && !isPlain;
      if (ends && !(await this.go({ ...state, experiment: null }, options))) return false;
      this.report(fault, ends ? undefined : onFault);
      return Boolean(ends);
    }
  }

  async run(state) {
    const { experiment } = state;
    if (experiment && !experiment.settings) {
      const asked = { text: experiment.name };
      const plan = await this.ask("experiment", asked, { state, channel: "run" });
      if (!plan) return null;
      Object.assign(experiment, plan);
    }
    const differs = (key) => state[key] !== this.shown?.[key];
    const scene = !this.live || ["photo", "model", "lentModel", "faithful"].some(differs);
    return this.ask("run", { scene }, { state });
  }

  /** Caption a photo, or open an exported run. A caller with its own `onFault` gets no second try. */
  async open(file, onFault) {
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
      if (action === "upload") return await this.choose(photo, onFault);
      this.server.cancel("run");
      const { about, settings, recording } = answer;
      const state = lent(photo, about.name, { ...settings, seed: recording.seed });
      this.remember();
      this.show({ ...state, opened: answer }, answer);
    } catch (fault) {
      const again = () => this.open(file);
      if (onFault || !this.retries(fault, () => choice === this.choices, again))
        this.report(fault, onFault);
    }
  }

  /** Ask about a run: by default the one that is shown. A forgotten upload is sent again. */
  async ask(action, values = {}, { state = this.shown, channel = action } = {}) {
    const send = () => this.server.ask(action, { ...requestOf(state), ...values }, channel);
    try {
      return await send();
    } catch (fault) {
      if (fault.status !== GONE) throw fault;
      const turn = this.server.cancel(channel);
      await state.photo.resend();
      return this.server.newest.get(channel) === turn ? send() : null;
    }
  }

  /**
   * `ask`, for an answer that is worthless once another run is shown. A fault gives null too.
   * Through a cut in the network it goes on asking.
   */
  async inspect(action, values, { onFault, channel = action, state } = {}) {
    const { recording, server } = this;
    for (let wasCut = false; ; wasCut = true) {
      try {
        const answer = await this.ask(action, values, { channel, state });
        if (wasCut) this.emit("fault", "");
        return recording === this.recording ? answer : null;
      } catch (fault) {
        if (fault.status !== UNREACHABLE) return this.report(fault, onFault) ?? null;
        this.emit("fault", `${fault.message} The page will ask again.`);
      }
      const turn = server.cancel(channel);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      if (recording !== this.recording || server.newest.get(channel) !== turn) return null;
    }
  }

  want(state) {
    this.wanted = state;
    this.emit("wanted");
  }

  show(state, answer, { play = false, gesture, continues = false } = {}) {
    const { recording, about, models, methods, idle, live = true } = answer;
    const samePhoto = state.photo === this.shown?.photo;
    Object.assign(this, { shown: state, wanted: state, gesture });
    Object.assign(this, { recording, about, models, methods, idle, live });
    this.emit("run", { play, samePhoto, continues });
    this.emit("shown");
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
    if (fault.status === NOT_FOUND) this.emit("notFound");
  }
}
