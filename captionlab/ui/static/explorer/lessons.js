// Named experiments: one click, one sentence, and the caption beside the one without it.

import { button, h } from "../player/dom.js";

const USUAL = ["With the usual settings", {}];

export function lessonsBar(session, thesis) {
  const lessons = [
    {
      name: "No guidance",
      says: "The model follows its own guesses, and on average says less that is true of this bird.",
      settings: () => ({ guidance: "none" }),
    },
    {
      name: "More specific",
      says: "At γ 4 it favours the words that it would not have guessed with the telling codes masked.",
      settings: () => ({ guidance: "plausible", gamma: 4, mask: "salient", mask_rate: 0.9 }),
      against: ["With no guidance", { guidance: "none" }],
    },
    {
      name: "Too much guidance",
      says: "At γ 10, with no check that a word is likely, telling words crowd out the grammar.",
      settings: () => ({ guidance: "classifier-free", gamma: 10 }),
    },
    {
      name: "Hide the head",
      says: "The codes of the head are painted out, so the caption turns to the rest of the bird.",
      needsParts: true,
      async settings(state) {
        const answer = await session.busy(session.ask("head", {}, { state }));
        return answer && { hidden: answer.positions };
      },
    },
    {
      name: "Thesis's Algorithm 2",
      says: "The thesis's own sampler: scattered masks, no truncation, and words that stay once written.",
      settings: () => thesis,
    },
  ];
  const line = h("p.note", { "aria-live": "polite" });
  const buttons = lessons.map((lesson) =>
    button(lesson.name, () =>
      session.wanted.lesson === lesson ? session.go(plain()) : run(lesson),
    ),
  );

  function plain(photo = session.wanted.photo) {
    const { model, seed } = session.wanted;
    return { photo, model, seed, settings: {} };
  }

  async function run(lesson, photo) {
    const start = { ...plain(photo), lesson };
    const [label, settings] = lesson.against ?? USUAL;
    session.server.cancel("run");
    session.want(start);
    try {
      const changes = await lesson.settings(start);
      const state = { ...start, settings };
      const other = await session.busy(session.ask("run", {}, { state, channel: "lesson" }));
      if (session.wanted !== start || !changes || !other) return;
      const against = { label, recording: other.recording };
      await session.go({ ...start, settings: changes, against }, { play: true });
    } catch (fault) {
      session.want(session.shown);
      session.report(fault);
    }
  }

  session.on("lesson", ({ lesson, photo }) => run(lesson, photo));
  session.on("wanted", () => {
    const { lesson } = session.wanted;
    element.inert = !session.shown;
    element.hidden = session.recording && !session.isDiffusion;
    line.textContent = lesson
      ? lesson.says
      : "Click one to see a caption with it and without, on any bird. Click it again to end it.";
    for (const [index, each] of lessons.entries()) {
      buttons[index].setAttribute("aria-pressed", each === lesson);
      buttons[index].hidden = each.needsParts && !session.findsParts;
    }
  });
  const element = h(
    "section.lessons",
    { "aria-label": "Experiments", inert: true },
    h("div.row", {}, h("h2", {}, "Experiments"), buttons),
    line,
  );
  return element;
}
