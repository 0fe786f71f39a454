// Six steps for someone who has never heard of discrete diffusion.

import { button, h, prefersStill } from "../player/dom.js";

const CORNERS = [
  "auto 10px 10px auto",
  "auto auto 10px 10px",
  "10px auto auto 10px",
  "10px 10px auto auto",
];

export function guidedTour({ player, controls, tools }) {
  const { boards, caption, transport } = player;
  const stops = [
    [
      boards.element,
      "A photo becomes codes",
      "The model finds the bird, cuts it into patches, and swaps each patch for the nearest entry in a codebook. " +
        "Those codes are all that it sees. The third picture shows how much they keep.",
    ],
    [
      caption,
      "A caption starts as noise",
      "At step 0 nearly every position is masked, and a few hold random words. " +
        "The model was trained on captions that had been damaged in just this way.",
      () => transport.seek(0),
    ],
    [
      caption,
      "Each step repairs a little",
      "At every step the model guesses the whole caption, and now and then one of its guesses is written down. " +
        "A word that no longer fits may be masked again. That is discrete diffusion. Blue words were near certain; yellow ones were a gamble.",
      () => (prefersStill() ? transport.seek(Math.round(transport.last / 2)) : transport.play()),
    ],
    [
      controls,
      "Guidance ties it to the photo",
      "The model guesses twice: from all the codes, and with some masked. A larger γ pushes towards the words that " +
        "only the full photo supports. Move a slider, and the words that change are underlined.",
      () => transport.seek(transport.last),
    ],
    [
      caption,
      "Ask why",
      "Point at a word to light up the codes that it looked at. Click it to see the words that it beat.",
    ],
    [
      tools,
      "Now run an experiment",
      "Click one of the Experiments, paint out a part of the bird, or give the model a sentence with blanks. " +
        "Then save the result as a GIF.",
    ],
  ];
  const [count, title, text] = [h("span.line"), h("h2"), h("p")];
  const [back, next] = [
    button("Back", () => go(index - 1)),
    button("", () => go(index + 1), { class: "primary" }),
  ];
  const card = h(
    "div.card.tour.stack",
    {
      role: "dialog",
      "aria-label": "Tour",
      hidden: true,
      onkeydown: (event) => event.key === "Escape" && go(-1),
    },
    h("div.stack", { "aria-live": "polite" }, title, text),
    h(
      "div.row",
      {},
      count,
      button("Close", () => go(-1)),
      back,
      next,
    ),
  );
  const opener = button("Take the tour", () => go(0), { class: "tour-opener" });
  let index = -1;

  function go(to) {
    stops[index]?.[0].classList.remove("toured");
    index = to;
    card.hidden = !stops[index];
    if (card.hidden) return opener.focus();
    const [target, heading, words, act] = stops[index];
    [title.textContent, text.textContent] = [heading, words];
    count.textContent = `${index + 1} of ${stops.length}`;
    next.textContent = index + 1 < stops.length ? "Next" : "Done";
    back.disabled = !index;
    target.classList.add("toured");
    target.scrollIntoView({ block: "nearest" });
    place([target, player.tokens.element, transport.element]);
    act?.();
    next.focus({ preventScroll: true });
  }

  /** Put the card in the corner where it covers least of what it talks about. */
  function place(subjects) {
    const covered = (inset) => {
      card.style.inset = inset;
      const own = card.getBoundingClientRect();
      const shared = (box, low, high) =>
        Math.max(Math.min(own[high], box[high]) - Math.max(own[low], box[low]), 0);
      return subjects
        .map((subject) => subject.getBoundingClientRect())
        .reduce((sum, box) => sum + shared(box, "left", "right") * shared(box, "top", "bottom"), 0);
    };
    const areas = CORNERS.map(covered);
    card.style.inset = CORNERS[areas.indexOf(Math.min(...areas))];
  }

  return { opener, card };
}
