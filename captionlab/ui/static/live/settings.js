// A request's settings, checked; and templates and pins, as `diffusion/constraints.py` reads them.

import { Fault } from "../explorer/server.js";
import { PAD } from "../player/run.js";

export const UNKNOWN = 1;
const BANNED = -1e4;
const BLANK = /_{2,}|(?<![\p{L}\p{N}_])_(?![\p{L}\p{N}_])|[[<]mask[\]>]/iu;
const NO_BLANK = /(?<!\S)(?:[*?]+|\.{3,}|…|\[\s*\]|\{\s*\})(?=\s+[^\s.…])/;
const WORD = /[\p{L}\p{N}]+(?:['-][\p{L}\p{N}]+)*|,/gu;

const isIndex = (value) => Number.isInteger(value) && value >= 0;

/** What `value` should be, if it does not fit its part of a JSON schema. */
function misfit(value, { type, enum: names, minimum = 0, maximum = Infinity }) {
  if (names) return !names.includes(value) && `${names.join(" or ")} on this page`;
  if (type === "string") return typeof value !== "string" && "text";
  if (type === "array") return !Array.isArray(value) && "a list";
  const isNumber = type === "integer" ? Number.isInteger(value) : Number.isFinite(value);
  const range = maximum < Infinity ? `from ${minimum} to ${maximum}` : `of at least ${minimum}`;
  const kind = type === "integer" ? "whole number" : "number";
  return !(isNumber && value >= minimum && value <= maximum) && `a ${kind} ${range}`;
}

/** The model's defaults under a request's layers. An address may hold anything, so all is checked. */
export function settingsFor(model, { settings = {}, fast = false, over = {}, seed = 0 }) {
  const { defaults, styles } = model.about;
  const laid = { ...defaults, ...settings, ...(fast && model.about.fast), ...over };
  const choices = { ...SITE.start.choices, style: [...new Set([...styles, "human"])] };
  for (const key in SITE.fixed) choices[key] = [SITE.fixed[key]];
  const schema = { ...SITE.schema, seed: { type: "integer", maximum: 2 ** 32 - 1 } };
  for (const [key, value] of Object.entries({ ...laid, seed })) {
    if (value === defaults[key]) continue;
    if (!schema[key]) throw new Fault(`This page has no setting ${key}.`);
    const wanted = misfit(value, { ...schema[key], ...(choices[key] && { enum: choices[key] }) });
    if (wanted) throw new Fault(`${key} should be ${wanted}, not ${JSON.stringify(value)}.`);
  }
  const most = SITE.most_steps[laid.redraw];
  if (laid.steps > most) throw new Fault(`With redraw ${laid.redraw}, steps should be at most ${most}.`);
  if (!laid.hidden.every((position) => isIndex(position) && position < model.grid ** 2))
    throw new Fault(`Hidden positions should be below ${model.grid ** 2}.`);
  const isToken = (id) => isIndex(id) && id <= model.tokens.length;
  if (laid.start.length && (laid.start.length !== model.length || !laid.start.every(isToken)))
    throw new Fault("start should be a frame of this model's trace.");
  if (!laid.pins.every((pin) => isIndex(pin?.[0]) && typeof pin[1] === "string"))
    throw new Fault("Each pin should be a position and a word.");
  return laid;
}

/** What Python's `Guider` says of these settings. */
export function guiderFor({ guidance, mask, gamma, mask_rate }) {
  const standing = (value) => (value === 0 || value === 1 ? value : 0.5);
  const rate = SITE.start.fixed_rates[guidance];
  return {
    ...SITE.guiders[[guidance, mask, standing(gamma), standing(mask_rate)].join(" ")],
    rate: rate ?? mask_rate,
    mask: rate == null ? mask : "scattered",
  };
}

/** The settings that act, as in `Settings.acting`. */
export function actingOf(settings) {
  const [guider, sampler] = [guiderFor(settings), SITE.samplers[settings.sampler]];
  const draws = settings.temperature > 0 && settings.top_p > 0;
  const drawing = draws ? ["temperature", "top_p"] : [settings.temperature ? "top_p" : "temperature"];
  return [
    ...["sampler", ...guider.acting, "style", ...sampler.reads, ...drawing, "hold_repeats", "grounding"],
    ...(guider.is_random ? ["redraw"] : []),
    ...(draws || guider.is_random || sampler.random ? ["seed"] : []),
  ];
}

export function wordsOf(text, model) {
  const folded = text.normalize("NFKC").toLowerCase().replaceAll("’", "'");
  return folded.match(model.word_pattern ? new RegExp(model.word_pattern, "gu") : WORD) ?? [];
}

function knownIds(text, model) {
  return wordsOf(text, model).map((word) => {
    if (model.tokens.includes(word)) return model.tokens.indexOf(word);
    throw new Fault(`The model does not know the word “${word}”.`);
  });
}

/** `pinned` has the (L,) fixed ids, and [MASK] elsewhere. `bias` is (L, V), and bans tokens. */
export function constraintsOf({ template, pins }, model) {
  const [length, mask] = [model.length, model.tokens.length];
  const stray = NO_BLANK.exec(template);
  if (stray) throw new Fault(`“${stray[0]}” means nothing inside a template. Write ___ for each word.`);
  const written = template.split(BLANK).flatMap((part) => [mask, ...knownIds(part, model)]).slice(1);
  if (written.length > length)
    throw new Fault(`The template has ${written.length} words; this model writes ${length}. Shorten it.`);
  const isOpen = !written.length || /(\.{3}|…)\s*$/.test(template);
  const pinned = [...written, ...Array(length - written.length).fill(isOpen ? mask : PAD)];
  for (const [position, token] of pins) {
    if (position >= length) throw new Fault(`A pin's position should be below ${length}, not ${position}.`);
    const ids = token === model.tokens[PAD] ? [PAD] : knownIds(token, model);
    if (ids.length !== 1) throw new Fault(`A pin is one word, and “${token}” has ${ids.length}.`);
    pinned[position] = ids[0];
  }
  const [lastWord, end] = [pinned.findLastIndex((id) => id !== PAD && id !== mask), pinned.indexOf(PAD)];
  if (end >= 0 && end < lastWord)
    throw new Fault(
      `Position ${lastWord + 1} is after the end: the caption is set to end after ${end} words. ` +
        "Clear the pins, or end the template with ...",
    );
  if (end >= 0) pinned.fill(PAD, end);

  const [bias, comma] = [new Float32Array(length * mask), model.tokens.indexOf(",")];
  for (const position of pinned.keys()) {
    bias[position * mask + UNKNOWN] = BANNED;
    if (position <= Math.max(written.length - 1, 0, lastWord)) bias[position * mask + PAD] = BANNED;
    if (position < written.length && comma >= 0) bias[position * mask + comma] = BANNED;
  }
  return { pinned, bias };
}
