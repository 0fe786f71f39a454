// The static page: the player over precomputed runs, with a slider for each of their two axes.

import baseStyles from "./base.css" with { type: "css" };
import playerStyles from "./player.css" with { type: "css" };
import siteStyles from "./site.css" with { type: "css" };
import { describeSettings } from "./describe.js";
import { h, isolated, note } from "./dom.js";
import { Player, chartCard, stageCard } from "./player.js";

const { galleries, gammas, mask_rates } = JSON.parse(
  document.querySelector('script[type="application/json"]').textContent,
);
const sitePhotos = galleries.flatMap(({ photos }) => photos);
const sitePlayer = new Player("Move a slider, and the caption that it replaces will stand here.");
const footer = note();
let shownPhoto = null;

function axis(label, values, line) {
  const value = h("output");
  const input = h("input", {
    type: "range",
    max: values.length - 1,
    "aria-label": label,
    oninput: () => showPhoto(shownPhoto),
  });
  const read = () => {
    input.setAttribute("aria-valuetext", (value.value = values[input.value]));
    return input.value;
  };
  return { input, read, element: h("div.axis", {}, h("b", {}, label), value, input, note(line)) };
}

const axes = [
  axis("Guidance γ", gammas, "Above 1, favours words that need the masked codes."),
  axis("Mask rate", mask_rates, "The share of codes that the masked view lacks."),
];
const pickers = sitePhotos.map((photo) =>
  h(
    "button",
    { type: "button", onclick: () => showPhoto(photo, true) },
    h("img", { src: photo.scene.image, alt: photo.scene.name }),
  ),
);

function showPhoto(photo, play = false) {
  // Each gallery has its own model, and opens on that model's settings.
  const gallery = galleries.find(({ photos }) => photos.includes(photo));
  if (!gallery.photos.includes(shownPhoto))
    axes.forEach(({ input }, index) => (input.value = gallery.start[index]));
  const earlier = photo === shownPhoto && !play ? sitePlayer.run : null;
  const recording = { ...photo.runs[axes[0].read()][axes[1].read()], scene: photo.scene };
  shownPhoto = photo;
  sitePlayer.load(recording, earlier);
  if (play) sitePlayer.autoplay();
  footer.textContent = `captionlab · ${recording.model} · ${describeSettings(recording)}`;
  pickers.forEach((picker, at) => picker.setAttribute("aria-pressed", sitePhotos[at] === photo));
}

const siteHost = isolated(
  baseStyles + playerStyles + siteStyles,
  h(
    "div.standalone",
    {},
    h("h1", {}, "Watch a diffusion model write a caption"),
    h("div.examples", { role: "group", "aria-label": "Examples" }, pickers),
    h(
      "div.card.choices",
      {},
      axes.map(({ element }) => element),
    ),
    stageCard(sitePlayer),
    chartCard(sitePlayer),
    note(
      `These ${sitePhotos.length * gammas.length * mask_rates.length} runs are precomputed: no model ` +
        "runs in this page. The captionlab app captions your own photos, at any setting.",
    ),
    footer,
  ),
);
document.querySelector("main").append(siteHost);
showPhoto(sitePhotos[0]);
sitePlayer.transport.listen(siteHost);
