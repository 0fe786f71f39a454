// A few steps for someone who has never heard of discrete diffusion.

import { button, h, prefersStill } from "../player/dom.js";

const CLEARANCE = 14; // pixels between the card and what it points at

/** Each stop is [target, heading, words, act?]. One is left out if the model lacks its controls. */
function tourStops(session, { player, controls, experiments, why, tools }) {
  const { boards, caption, tokens, transport } = player;
  const { lacks, experiments: listed } = session.about;
  const { isLocal } = session.server;
  const diffuses = session.isDiffusion;
  const middle = () =>
    prefersStill() ? transport.seek(Math.round(transport.last / 2)) : transport.play();
  const finish = () => transport.seek(transport.last);
  return [
    [
      boards.element,
      "A photo becomes codes",
      "The photo is cut into patches, and each is swapped for the nearest entry in a codebook. " +
        "Those codes are all that the model sees. The last picture shows how much they keep.",
    ],
    diffuses && [
      tokens.element,
      "A caption starts as noise",
      "At the start its words are masked. The model was trained to repair captions that had been " +
        "damaged in this way.",
      () => transport.seek(0),
    ],
    [
      caption,
      diffuses ? "Each step repairs a little" : "How this model writes",
      (diffuses
        ? "The model guesses the whole caption, and some of its guesses are written down. That is discrete diffusion."
        : session.recording.method) + " Blue words were near certain; yellow ones were a gamble.",
      middle,
    ],
    !controls.gamma.disabled && [
      controls.element,
      "Guidance ties it to the photo",
      "The model guesses twice: from the whole view, and from the masked one. The mask rate sets how " +
        "much that lacks, and γ weighs the two guesses. Drag one: words that change are underlined.",
      finish,
    ],
    [
      why.table,
      "Ask why",
      "Click any word of the caption, and this table shows the words that it beat." +
        (lacks.diffusion || isLocal ? "" : " The codes that it looked at light up."),
      () => {
        finish();
        why.tool.open();
      },
    ],
    listed.some(({ lacking }) => !lacking) && [
      experiments,
      "Run an experiment",
      "Each of these shows the caption with one change and without it. Click it again to end it.",
    ],
    [
      tools,
      "Then steer it yourself",
      "Paint out a part of the photo" +
        (lacks.diffusion ? "" : ", or give the model a sentence with blanks under Pin") +
        `. Save makes ${isLocal ? "a link to" : "a GIF of"} the result.`,
    ],
  ].filter(Boolean);
}

export function guidedTour(session, parts) {
  const [count, title, text] = [h("span.line"), h("h2"), h("p")];
  const [back, next] = [
    button("Back", () => go(index - 1)),
    button("", () => go(index + 1), { class: "primary" }),
  ];
  const card = h(
    "div.card.tour",
    {
      role: "dialog",
      "aria-label": "Tour",
      hidden: true,
      onkeydown: (event) => event.key === "Escape" && go(-1),
    },
    h("div", { "aria-live": "polite" }, title, text),
    h(
      "div.row",
      {},
      count,
      button("Close", () => go(-1)),
      back,
      next,
    ),
  );
  const opener = button([h("span", {}, "Take the "), "tour"], () => go(0), {
    class: "tour-opener",
    "aria-label": "Take the tour",
  });
  let [index, target] = [-1, null];

  /** The card lies along the bottom of the window, so the target is scrolled clear of it. */
  function uncover() {
    if (card.hidden || !target.offsetParent) return;
    target.scrollIntoView({ block: "nearest" });
    const covered = target.getBoundingClientRect().bottom - card.getBoundingClientRect().top;
    if (covered + CLEARANCE > 0) scrollBy(0, covered + CLEARANCE);
  }
  const watcher = new ResizeObserver(uncover); // Why's table fills after its stop has begun.
  parts.why.tool.on("asked", () => target === parts.why.table && uncover());

  /** Write the card of this stop, and return what the stop does. */
  function write() {
    const stops = tourStops(session, parts);
    target?.classList.remove("toured");
    watcher.disconnect();
    card.hidden = !stops[index];
    if (card.hidden) return;
    const [element, heading, words, act] = stops[index];
    [target, title.textContent, text.textContent] = [element, heading, words];
    count.textContent = `${index + 1} of ${stops.length}`;
    next.textContent = index + 1 < stops.length ? "Next" : "Done";
    back.disabled = !index;
    target.classList.add("toured");
    watcher.observe(target);
    return act;
  }

  function go(to) {
    if (!session.about) return;
    index = to;
    write()?.();
    if (card.hidden) return opener.focus();
    uncover();
    next.focus({ preventScroll: true });
  }

  session.on("wanted", () => card.hidden || write());
  return { opener, card };
}
