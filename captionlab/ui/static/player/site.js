// The static page: the player over precomputed runs, with a slider for each of their two axes.

import baseStyles from "./base.css" with { type: "css" };
import playerStyles from "./player.css" with { type: "css" };
import siteStyles from "./site.css" with { type: "css" };
import { describeSettings } from "./describe.js";
import { h, isolated, note } from "./dom.js";
import { Player, chartCard } from "./player.js";

const { birds, gammas, mask_rates, start } = JSON.parse(
  document.querySelector('script[type="application/json"]').textContent,
);
const sitePlayer = new Player();
const [before, footer] = [h("p.note", { role: "status" }), note()];
let shownBird = null;

function axis(label, values, index, line) {
  const value = h("output");
  const input = h("input", {
    type: "range",
    max: values.length - 1,
    value: index,
    "aria-label": label,
    oninput: () => showBird(shownBird),
  });
  const read = () => {
    input.setAttribute("aria-valuetext", (value.value = values[input.value]));
    return input.value;
  };
  return { read, element: h("div.axis", {}, h("b", {}, label), value, input, note(line)) };
}

const axes = [
  axis("Guidance γ", gammas, start[0], "Above 1, favours words that need the masked codes."),
  axis("Mask rate", mask_rates, start[1], "The share of codes masked for the comparison."),
];
const pickers = birds.map((bird) =>
  h(
    "button",
    { type: "button", onclick: () => showBird(bird, true) },
    h("img", { src: bird.scene.image, alt: bird.scene.name }),
  ),
);

function showBird(bird, play = false) {
  const earlier = bird === shownBird ? sitePlayer.run : null;
  const recording = { ...bird.runs[axes[0].read()][axes[1].read()], scene: bird.scene };
  shownBird = bird;
  sitePlayer.load(recording, earlier);
  if (play) sitePlayer.autoplay();
  const same = earlier?.recording.caption === recording.caption;
  before.textContent = same
    ? "The caption stayed the same."
    : earlier && `Before: “${earlier.recording.caption}”`;
  footer.textContent = `captionlab · ${recording.model} · ${describeSettings(recording)}`;
  pickers.forEach((picker, index) => picker.setAttribute("aria-pressed", birds[index] === bird));
}

const siteHost = isolated(
  baseStyles + playerStyles + siteStyles,
  h(
    "div.standalone",
    {},
    h("h1", {}, "Watch a diffusion model write a caption"),
    note(
      `These ${birds.length * gammas.length * mask_rates.length} runs are precomputed: no model ` +
        "runs in this page. The captionlab app captions your own photos, at any setting.",
    ),
    h(
      "div.card.choices",
      {},
      h("div.birds", { role: "group", "aria-label": "Examples" }, pickers),
      axes.map(({ element }) => element),
    ),
    h("div.card.stage", {}, sitePlayer.boards.element, sitePlayer.caption, before),
    chartCard(sitePlayer),
    footer,
  ),
);
document.querySelector("main").append(siteHost);
showBird(birds[0]);
sitePlayer.transport.listen(siteHost);
