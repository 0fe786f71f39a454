// One caption: the loops of `diffusion/run.py` and the two samplers. The arithmetic is in the graphs.

import { Fault } from "../explorer/server.js";
import { upTo } from "../player/dom.js";
import { PAD } from "../player/run.js";
import { noiseOf } from "./noise.js";
import { UNKNOWN, actingOf, constraintsOf, guiderFor, wordsOf } from "./settings.js";

const ALTERNATIVES = 4;
const CANDIDATES = 6;

const toPercent = (chance) => Math.round(100 * chance);
const differ = (one, other) => one.some((value, index) => value !== other[index]);

/** The ids of the `count` highest values. */
function highest(values, count) {
  const best = [];
  for (let id = 0; id < values.length; id++) {
    if (best.length === count && values[id] <= values[best[count - 1]]) continue;
    const place = best.findIndex((other) => values[id] > values[other]);
    best.splice(place < 0 ? best.length : place, 0, id);
    best.length = Math.min(best.length, count);
  }
  return best;
}

function packedBits(bits) {
  const bytes = new Uint8Array(Math.ceil(bits.length / 8));
  bits.forEach((bit, index) => (bytes[index >> 3] |= bit << (7 - (index % 8))));
  return btoa(String.fromCharCode(...bytes));
}

export class LiveRun {
  frames = [];
  passes = 0;

  constructor(model, graphs, scene, settings, seed) {
    Object.assign(this, { model, scene, settings, seed, call: graphs.call });
    Object.assign(this, constraintsOf(settings, model));
    this.mask = model.tokens.length;
    this.guider = guiderFor(settings);
    this.uniform = noiseOf(seed, scene.key, 0);
    this.firstStep = settings.start.length ? Math.min(settings.start_step, settings.steps - 1) : 0;
    this.paint = new Uint8Array(scene.codes.length);
    for (const position of settings.hidden) this.paint[position] = 1;
  }

  async write() {
    const { paint } = this;
    this.embedded = { paint, ...(await this.call("embed", { codes: this.scene.codes, paint })) };
    this.fullView = await this.view(paint);
    [this.imageMask, this.maskedView] = [paint, this.fullView];
    await this[this.settings.sampler]();
    return this;
  }

  // The samplers

  async surest() {
    const { steps, ending = SITE.schema.ending.default } = this.settings;
    const total = steps - this.firstStep;
    let tokens = this.begin(Array(this.model.length).fill(this.mask));
    for (let left = total; left > 0 && tokens.includes(this.mask); left--) {
      const time = tokens.filter((id) => id === this.mask).length / tokens.length;
      const prediction = await this.predict(tokens, time, this.uniform(this.paint.length));
      const step = { s: (left - 1) / total, t: left / total, u: this.uniform(tokens.length) };
      tokens = this.record(await this.call("surest", { ...prediction, ...step, tokens, ending }));
    }
    if (this.frames.length === 1) this.frames.push(this.frames[0]); // A given caption has one step.
  }

  async thesis() {
    const { steps, mix, gamma, temperature, guidance } = this.settings;
    const { length } = this.model;
    let tokens = this.begin((await this.call("prior", { u: this.uniform(2 * length) })).next);
    const forWords = upTo(steps).map(() => this.uniform(4 * length));
    const forMasks = upTo(steps).map(() => this.uniform(this.paint.length));
    const graph = mix === "x0" ? "x0" : this.model.rules[guidance].posterior;
    for (const index of upTo(steps).slice(this.firstStep)) {
      const step = { s: 1 - (index + 1) / steps, t: 1 - index / steps, u: forWords[index] };
      const prediction = await this.predict(tokens, step.t, forMasks[index]);
      const numbers = { gamma, temperature: temperature || 1 };
      tokens = this.record(await this.call(graph, { ...prediction, ...step, ...numbers, tokens }));
    }
  }

  // The prediction

  pin(tokens) {
    return tokens.map((id, at) => (this.pinned[at] === this.mask ? id : this.pinned[at]));
  }

  view(masked) {
    return this.call("read", { ...this.embedded, masked });
  }

  denoise(tokens, t, view) {
    const { style, hold_repeats, grounding } = this.settings;
    return this.call("denoise", {
      ...{ ...view, tokens, t, bias: this.bias, holds: +(hold_repeats === "on") },
      ...{ grounding, doubted: this.fullView.doubted },
      style: Math.max(this.model.about.styles.indexOf(style), 0),
    });
  }

  async guide(tokens, t, full, masked) {
    const { guidance, gamma } = this.settings;
    const values = { tokens, t, full, masked, gamma, bias: this.bias };
    return (await this.call(this.model.rules[guidance].guide, values)).guided;
  }

  /** The network runs again only if its answer could differ from the last one. */
  async predict(tokens, time, u) {
    const { guider, last } = this;
    const { redraw, temperature, top_p } = this.settings;
    const always = redraw === "every-step" && guider.rate > 0 && guider.rate < 1;
    const outdated =
      !last || always || differ(tokens, last.tokens) || (this.model.timed && time !== last.time);
    if (!outdated && !guider.timed) return last;
    let { full, masked } = last ?? {};
    if (outdated) {
      if (guider.mask_varies || !last) await this.drawImageMask(u);
      const branch = async (counts, view) => counts && (await this.denoise(tokens, time, view)).held;
      full = await branch(guider.uses_full, this.fullView);
      masked = (await branch(guider.uses_masked, this.maskedView)) || full;
      full ||= masked;
      this.passes++;
    }
    const guided = await this.guide(tokens, time, full, masked);
    const cut = async (graph, chances) =>
      (await this.call(graph, { chances, temperature, top_p })).truncated;
    let truncated = temperature === 1 ? guided : await cut("temperature", guided);
    if (top_p < 1 && temperature) truncated = await cut("top_p", truncated);
    return (this.last = { tokens, time, full, masked, guided, truncated });
  }

  async drawImageMask(u) {
    const { mask, rate, uses_masked } = this.guider;
    const values = { codes: this.scene.codes, rate, u, salience: this.embedded.salience };
    const { drawn } = await this.call(`mask ${mask}`, values);
    this.imageMask = drawn.map((bit, position) => bit | this.paint[position]);
    if (uses_masked) this.maskedView = await this.view(drawn);
  }

  // The recording

  row(values, position) {
    return values.subarray(position * this.mask, (position + 1) * this.mask);
  }

  /** Frame 0, in which the tokens that a person gave count as sure. */
  begin(noise) {
    const isBranch = this.settings.start.length > 0;
    const tokens = this.pin(isBranch ? this.settings.start : noise);
    const isGiven = (id, at) => id !== this.mask && (isBranch || this.pinned[at] !== this.mask);
    const none = tokens.map(() => Array(Math.min(ALTERNATIVES, this.mask)).fill(0));
    const confidence = tokens.map((id, at) => toPercent(isGiven(id, at)));
    const shown = { tokens, confidence, alternatives: none, probabilities: none };
    this.frames.push({ ...shown, imageMask: this.paint, time: 1 });
    return tokens;
  }

  record({ next }) {
    const [tokens, before, { guided, time }] = [this.pin(next), this.frames.at(-1), this.last];
    const rows = tokens.map((_, position) => this.row(guided, position));
    const alternatives = rows.map((row) => highest(row, ALTERNATIVES));
    const confidence = tokens.map((id, at) =>
      id === before.tokens[at] ? before.confidence[at] : toPercent(rows[at][id] ?? 0),
    );
    const probabilities = alternatives.map((ids, at) => ids.map((id) => toPercent(rows[at][id])));
    this.frames.push({ tokens, confidence, alternatives, probabilities, imageMask: this.imageMask, time });
    return tokens;
  }

  /** What `ui/recording.py` makes of a trace. */
  recording() {
    const { model, settings, frames } = this;
    const column = (key) => frames.map((frame) => frame[key]);
    const [tokens, alternatives, final] = [column("tokens"), column("alternatives"), frames.at(-1).tokens];
    const kept = final.includes(PAD) ? final.slice(0, final.indexOf(PAD)) : final;
    const text = kept.map((id) => model.tokens[id]).join(" ");
    return {
      ...SITE.recording,
      model: model.about.name,
      settings,
      seed: this.seed,
      caption: text.replaceAll(" ,", ",").replace(/^[ ,]+|[ ,]+$/g, ""),
      words: spelling([tokens, alternatives].flat(3), model),
      mask: this.mask,
      first_step: this.firstStep,
      tokens,
      confidence: column("confidence"),
      alternatives,
      probabilities: column("probabilities"),
      image_masks: column("imageMask").map(packedBits),
      passes: this.passes,
      method: SITE.samplers[settings.sampler].method,
      reads: actingOf(settings),
      guided: this.guider.uses_masked,
    };
  }

  /** Rows of a word and its three chances, as `explain.candidates` gives them. */
  async candidates(frame, position) {
    const { tokens: after, time, imageMask } = this.frames[Math.max(frame, 1)];
    const tokens = [...this.frames[Math.max(frame, 1) - 1].tokens];
    if (tokens[position] === after[position]) tokens[position] = this.mask;
    const full = await this.denoise(tokens, time, this.fullView);
    const masked = await this.denoise(tokens, time, await this.view(imageMask));
    const guided = await this.guide(tokens, time, full.held, masked.held);
    const table = [full.chances, masked.chances, guided].map((all) => this.row(all, position));
    const merit = (_, id) => Math.max(...table.map((row) => row[id])) + (id === after[position]);
    return highest(table[0].map(merit), CANDIDATES)
      .map((id) => [this.model.tokens[id], ...table.map((row) => row[id])])
      .sort((one, other) => other[3] - one[3]);
  }
}

const spelling = (ids, model) =>
  Object.fromEntries([...new Set(ids)].map((id) => [id, model.tokens[id] ?? "[MASK]"]));

/** A typed caption on its way to noise, as `service.forward` answers. */
export async function corruptLive(model, { call }, text, steps, seed) {
  const [typed, mask, uniform] = [wordsOf(text, model), model.tokens.length, noiseOf(seed)];
  if (!typed.length) throw new Fault("Type a caption to corrupt.");
  const idOf = (word) => (word ? Math.max(model.tokens.indexOf(word), UNKNOWN) : PAD);
  const [rows, masses] = [[upTo(model.length).map((at) => idOf(typed[at]))], [[1, 0, 0]]];
  for (const index of upTo(steps)) {
    const step = { s: index / steps, t: (index + 1) / steps, u: uniform(2 * model.length) };
    const answer = await call("forward", { ...step, tokens: rows.at(-1) });
    rows.push(answer.next);
    masses.push([...answer.masses]);
  }
  // A word that the model lacks is shown as it was typed, under an id past the last.
  const lacking = upTo(model.length).filter((at) => rows[0][at] === UNKNOWN);
  const shown = (id, at) => (id === UNKNOWN && lacking.includes(at) ? mask + 1 + at : id);
  const own = Object.fromEntries(lacking.map((at) => [mask + 1 + at, typed[at]]));
  return {
    tokens: rows.map((row) => row.map(shown)),
    words: { ...spelling(rows.flat(), model), ...own },
    unknown: [...new Set(Object.values(own))],
    mask,
    masses,
    cut: typed.length > model.length,
  };
}
