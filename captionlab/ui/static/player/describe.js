// Settings in words. A recording lists the settings that its run `reads`.

import { plural } from "./dom.js";

const SETTING_NAMES = {
  gamma: "γ",
  mask: "Masked codes",
  top_p: "Top-p",
  mix: "Guidance mixes",
  redraw: "New image mask",
  hold_repeats: "Hold back repeats",
  tolerance: "Reuse tolerance",
  truncation: "Noise truncation",
};
// At these values a setting leaves a run as it would be without it.
const NEUTRAL = { temperature: 1, top_p: 1, tolerance: 0, samples: 1, hold_repeats: "off", grounding: 0 };
const SLIDERS = ["gamma", "mask_rate"];
const MOST_NAMED = 3;

export const settingName = (key) =>
  SETTING_NAMES[key] ?? key[0].toUpperCase() + key.slice(1).replaceAll("_", " ");

export const settingIn = (recording, key) =>
  key === "seed" ? recording.seed : recording.settings[key];

/** The settings that `own` reads and that `other` sets otherwise. */
export const differingSettings = (own, other) =>
  own.reads.filter((key) => settingIn(own, key) !== settingIn(other, key));

function isNeutral(recording, key) {
  const value = settingIn(recording, key);
  if (value === "surest-only") return recording.settings.sampler !== "surest";
  return value === NEUTRAL[key];
}

const actingSettings = (recording) =>
  recording.reads.filter((key) => !isNeutral(recording, key));

export function describeSettings(recording, keys = actingSettings(recording)) {
  return keys
    .filter((key) => settingIn(recording, key) != null)
    .map((key) => `${settingName(key).toLowerCase()} ${settingIn(recording, key)}`)
    .join(" · ");
}

/** What led from one run of a photo to the next, such as "γ 3 → 5." */
export function describeChanges(before, after) {
  if (before.model !== after.model) return `Model ${before.model} → ${after.model}.`;
  const value = (recording, key) => settingIn(recording, key) ?? "default";
  const moved = (key) => `${before.settings[key]}` !== `${after.settings[key]}`;
  const { hidden, template, pins, start, start_step } = after.settings;
  const changes = [
    moved("hidden") && (hidden.length ? `${plural(hidden.length, "code")} painted out` : "No paint"),
    moved("template") && (template ? "A new template" : "No template"),
    moved("pins") && (pins.length ? plural(pins.length, "pin") : "No pins"),
    moved("start") && (start.length ? `Branched at step ${start_step}` : "No branch"),
    // A slider that has moved is named even where it has no effect.
    ...[...new Set([...differingSettings(after, before), ...SLIDERS.filter(moved)])].map(
      (key) => `${settingName(key)} ${value(before, key)} → ${value(after, key)}`,
    ),
  ].filter(Boolean);
  const more = changes.length > MOST_NAMED ? `, and ${changes.length - MOST_NAMED} more` : "";
  return `${changes.slice(0, MOST_NAMED).join(", ") || "No setting changed"}${more}.`;
}
