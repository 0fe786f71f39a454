// The static page: the player over precomputed runs, with a slider for each of their two axes.

import baseStyles from "./base.css" with { type: "css" };
import playerStyles from "./player.css" with { type: "css" };
import siteStyles from "./site.css" with { type: "css" };
import { describeSettings } from "./describe.js";
import { h, isolated, note } from "./dom.js";
import { Player, chartCard, stageCard } from "./player.js";

const { galleries, way_to_live } = JSON.parse(
  document.querySelector('script[type="application/json"]').textContent,
);
const sitePhotos = galleries.flatMap(({ photos }) => photos);
const sitePlayer = new Player("Move a slider, and the caption that it replaces will stand here.");
const footer = note();
let shownPhoto = null;

function axis(label, line) {
  const value = h("output");
  const input = h("input", {
    type: "range",
    "aria-label": label,
    oninput: () => showPhoto(shownPhoto),
  });
  const read = (values) => {
    input.setAttribute("aria-valuetext", (value.value = values[input.value]));
    return input.value;
  };
  return { input, read, element: h("div.axis", {}, h("b", {}, label), value, input, note(line)) };
}

const axes = [
  axis("Guidance γ", "Above 1, favours words that need the masked codes."),
  axis("Mask rate", "The share of codes that the masked view lacks."),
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
  if (photo !== shownPhoto)
    axes.forEach(({ input }, index) =>
      Object.assign(input, { max: gallery.stops[index].length - 1, value: gallery.start[index] }),
    );
  const [row, column] = axes.map(({ read }, index) => read(gallery.stops[index]));
  const earlier = photo === shownPhoto && !play ? sitePlayer.run : null;
  const recording = { ...photo.runs[row][column], scene: photo.scene };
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
    note(`These ${sitePhotos.flatMap(({ runs }) => runs.flat()).length} runs are precomputed. ${way_to_live}`),
    h("div.examples", { role: "group", "aria-label": "Examples" }, pickers),
    h(
      "div.card.choices",
      {},
      axes.map(({ element }) => element),
    ),
    stageCard(sitePlayer),
    chartCard(sitePlayer),
    footer,
  ),
);
document.querySelector("main").append(siteHost);
showPhoto(sitePhotos[0]);
sitePlayer.transport.listen(siteHost);
