// The live page's back end. It answers as `explore/service.py` does, from the exported graphs.

import { Fault, GONE, NOT_FOUND } from "../explorer/server.js";
import { download, graphsOf, remembered, tidyStore } from "./files.js";
import { loadPicture } from "./pixels.js";
import { LiveRun, corruptLive } from "./run.js";
import { actingOf, guiderFor, settingsFor } from "./settings.js";
import { Upload } from "./upload.js";

const SUPERSEDED = Symbol("a newer question has come on the same channel");
const newestOn = new Map();
const uploads = new Map();
const loadedModels = new Set();
let lastRun = {};

const exampleFile = remembered(async (file) => new Response(await download(file)).json());
const examples = new Map(
  SITE.start.galleries.flatMap(({ subject, examples }) =>
    examples.map(({ id }) => [id, { id, subject, seenBy: (model) => exampleFile(model.examples[id]) }]),
  ),
);

function modelNamed(name) {
  if (Object.hasOwn(SITE.models, name)) return SITE.models[name];
  throw new Fault(`This page has no model “${name}”, only ${Object.keys(SITE.models).join(", ")}.`);
}

async function weightsOf(model) {
  const graphs = await graphsOf(model.weights);
  for (const name of ["embed", "read", "denoise"]) await graphs.open(name);
  loadedModels.add(model);
  return graphs;
}

/** A request with its photo, model and settings looked up. */
class Inquiry {
  constructor(ask) {
    const chosen = ask.model && modelNamed(ask.model);
    const first = [...examples.values()].find(({ subject }) => !chosen || subject === chosen.subject);
    const photo = ask.photo ? (examples.get(ask.photo) ?? uploads.get(ask.photo)) : first;
    if (ask.photo?.startsWith("upload:") && !photo)
      throw new Fault("This page no longer holds your photo. Upload it again.", GONE);
    if (!photo) throw new Fault(`This page has no example “${ask.photo}”.`);
    this.methods = { ours: SITE.ours[photo.subject], thesis: SITE.theses[photo.subject] ?? null };
    this.model = chosen || modelNamed((ask.faithful && this.methods.thesis) || this.methods.ours);
    Object.assign(this, { ask, photo, settings: settingsFor(this.model, ask), seed: ask.seed ?? 0 });
  }

  seen() {
    return this.photo.seenBy(this.model);
  }

  /** The newest run is kept, since questions about it follow. */
  async run() {
    const { ask, photo, model, settings, seed } = this;
    const [{ scene }, graphs] = await Promise.all([this.seen(), weightsOf(model)]);
    await new Promise((resolve) => setTimeout(resolve)); // Newer questions arrive meanwhile.
    if (newestOn.get(ask.channel) !== ask.number) throw SUPERSEDED;
    const key = JSON.stringify([photo.id, model.about.name, settings, seed]);
    if (lastRun.key === key) return lastRun.run;
    const run = await new LiveRun(model, graphs, scene, settings, seed).write();
    lastRun = { key, run };
    return run;
  }

  /** Until its weights are here, an example under its usual settings shows the app's own run. */
  async recording() {
    const { model, settings, seed } = this;
    const { recording } = await this.seen();
    const isUsual = !seed && JSON.stringify(settings) === JSON.stringify(model.about.defaults);
    if (!recording || !isUsual || loadedModels.has(model)) return (await this.run()).recording();
    weightsOf(model).catch(() => {}); // A request that needs them tries again, and tells the fault.
    return { ...recording, reads: actingOf(settings) };
  }

  /** The positions of the subject, or of a part. */
  async find(name) {
    const { regions } = await this.seen();
    if (regions?.[name]?.length) return regions[name];
    const why = regions ? `No ${name} was found in this photo.` : `Only the app finds the ${name} in an upload.`;
    throw new Fault(`${why} Paint it out with the brush.`, NOT_FOUND);
  }
}

const ON_A_RUN = {
  async run(inquiry) {
    const { ask, photo, model, methods, settings } = inquiry;
    const recording = await inquiry.recording();
    if (ask.scene) recording.scene = (await inquiry.seen()).scene;
    const [{ idle }, models] = [guiderFor(settings), Object.keys(SITE.models)];
    return { recording, photo: photo.id, about: model.about, idle, methods, models };
  },

  async experiment(inquiry) {
    const { ask, model } = inquiry;
    const trial = model.about.experiments.find(({ name }) => name === ask.text);
    if (!trial) throw new Fault(`“${ask.text}” has ended: it is not an experiment of ${model.about.name}.`);
    if (trial.lacking) throw new Fault(trial.lacking);
    const settings = { ...trial.settings, ...(trial.hide && { hidden: await inquiry.find(trial.hide) }) };
    const against = await new Inquiry({ ...ask, settings: trial.against, fast: false, over: {} }).recording();
    return { settings, says: trial.says, label: trial.label, against };
  },

  caption: async (inquiry) => ({ caption: (await inquiry.recording()).caption }),
  foreground: async (inquiry) => ({ positions: await inquiry.find(inquiry.model.about.noun) }),
  candidates: async (inquiry) => ({
    candidates: await (await inquiry.run()).candidates(inquiry.ask.frame, inquiry.ask.position),
  }),
  forward: async ({ ask, model, settings, seed }) =>
    corruptLive(model, await weightsOf(model), ask.text, settings.steps, seed),
};

const OTHER_ACTIONS = {
  start: () => SITE.start,

  async upload({ file, replaces }) {
    const photo = new Upload(await loadPicture(file), file.name);
    // The large files come side by side. Whoever needs one tells of its failure.
    for (const graphs of [SITE.backbone, SITE.birds]) if (graphs) graphsOf(graphs).catch(() => {});
    const { bird, other } = SITE.routes;
    photo.subject = bird && (await photo.showsBird()) ? bird : other;
    photo.id = `upload:${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
    uploads.delete(replaces);
    uploads.set(photo.id, photo);
    return { photo: photo.id };
  },

  open({ file }) {
    throw new Fault(`${file.name} is not a photo. Only the app opens a saved run.`);
  },
};

onmessage = async ({ data: { call, action, values } }) => {
  newestOn.set(values.channel, values.number);
  try {
    const work = ON_A_RUN[action] ? ON_A_RUN[action](new Inquiry(values)) : OTHER_ACTIONS[action](values);
    postMessage({ call, answer: await work });
  } catch (fault) {
    if (fault === SUPERSEDED) return postMessage({ call, answer: null });
    if (fault instanceof Fault) return postMessage({ call, error: fault.message, status: fault.status });
    console.error(fault);
    postMessage({ call, error: `The model failed in this browser: ${fault?.message ?? fault}` });
  }
};

tidyStore();
