// Settings in words.

export const SETTING_NAMES = {
  guidance: "Guidance",
  gamma: "γ",
  mask_rate: "Mask rate",
  mask: "Masked codes",
  schedule: "Schedule",
  steps: "Steps",
  seed: "Seed",
  order: "Order",
  style: "Style",
  samples: "Samples",
  top_p: "Top-p",
  mix: "Guidance mixes",
  redraw: "New image mask",
  tolerance: "Reuse tolerance",
  search: "Search",
  beams: "Beams",
  truncation: "Noise truncation",
};

const GUIDED = ["guidance", "gamma", "mask_rate", "mask", "style", "top_p"];
const USED = {
  diffusion: [...GUIDED, "steps", "order", "schedule", "mix", "redraw", "tolerance"],
  autoregressive: [...GUIDED, "search", "beams"],
  captionant: ["truncation"],
};

/** The settings that a kind of network reads. */
export const settingsOf = (network) => [...(USED[network] ?? GUIDED), "samples", "seed"];

export function describeSettings(recording, keys = settingsOf(recording.network)) {
  const values = { ...recording.settings, seed: recording.seed };
  return keys
    .filter((key) => values[key] != null)
    .map((key) => `${SETTING_NAMES[key].toLowerCase()} ${values[key]}`)
    .join(" · ");
}
