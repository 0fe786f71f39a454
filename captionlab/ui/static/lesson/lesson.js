// Shows the lesson, and lets its diagram point at the explorer's parts.

import baseStyles from "../player/base.css" with { type: "css" };
import playerStyles from "../player/player.css" with { type: "css" };
import lessonStyles from "./lesson.css" with { type: "css" };
import { button, h, isolated, prefersStill } from "../player/dom.js";

/** Where each part is in the explorer, or in the player of precomputed runs. A `tab` is opened. */
const PARTS = {
  photo: { selector: ".boards figure:first-of-type" },
  whole: { selector: ".boards figure:has(.map)" },
  masked: { selector: ".boards figure:has(.masked)" },
  caption: { selector: ".caption .tokens" },
  steps: { selector: ".caption .transport" },
  gamma: { selector: ':has(> [aria-label="Guidance γ"])' },
  rate: { selector: ':has(> [aria-label="Mask rate"])' },
  method: { selector: ".method-switch:not([hidden])" },
  forward: { selector: ".deck:has(.forward)", tab: "Forward process" },
};
const RING = { outline: "3px solid #e69f00", outlineOffset: "3px", borderRadius: "10px" };

const article = document.querySelector("#lesson");
const wayBack = h("div.card.way-back", { popover: "manual", role: "status" });
const lessonHost = isolated(
  baseStyles + playerStyles + lessonStyles,
  h("div", {}, article.querySelector("template").content, wayBack),
);
article.append(lessonHost);
let ring = null;

/** The explorer keeps its parts in a shadow root, and may have been built after the lesson. */
function findLive(selector) {
  const hosts = [...document.querySelectorAll("div")].filter((host) => host !== lessonHost);
  return hosts.map((host) => host.shadowRoot?.querySelector(selector)).find(Boolean);
}

function bringToMiddle(element) {
  element.scrollIntoView({ block: "center", behavior: prefersStill() ? "instant" : "smooth" });
}

function stopPointing() {
  ring?.cancel();
  wayBack.togglePopover(false);
}

function pointFrom(pointer) {
  stopPointing();
  const { selector, tab } = PARTS[pointer.dataset.part];
  const part = findLive(selector);
  const goBack = () => {
    stopPointing();
    pointer.focus({ preventScroll: true });
    bringToMiddle(pointer);
  };
  const back = button("Back to the text", goBack);
  wayBack.replaceChildren(
    part ? "" : "This page runs without that part. The captionlab app has it.",
    back,
    button("Close", stopPointing),
  );
  wayBack.showPopover();
  back.focus({ preventScroll: true });
  if (!part) return;
  [...part.querySelectorAll(".tabs button")].find(({ textContent }) => textContent === tab)?.click();
  // An animation rings the part without touching the explorer's own styles or classes.
  ring = part.animate([RING, RING], { fill: "forwards" });
  bringToMiddle(part);
}

for (const pointer of lessonHost.shadowRoot.querySelectorAll("[data-part]"))
  pointer.addEventListener("click", () => pointFrom(pointer));
