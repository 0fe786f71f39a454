// The Explore tab: the player, and the tools around it.

import baseStyles from "../player/base.css" with { type: "css" };
import playerStyles from "../player/player.css" with { type: "css" };
import explorerStyles from "./explorer.css" with { type: "css" };
import { button, h, isolated, plural } from "../player/dom.js";
import { CHART_LINE, Player } from "../player/player.js";
import { codebookTool } from "./codebook.js";
import { Controls } from "./controls.js";
import { forwardPanel } from "./forward.js";
import { acceptFiles, gallery } from "./gallery.js";
import { gridPanel } from "./grid.js";
import { paintTool } from "./paint.js";
import { repairTool } from "./repair.js";
import { Server } from "./server.js";
import { NO_BRANCH, Session, plainState } from "./session.js";
import { linkedState, shareTool } from "./share.js";
import { guidedTour } from "./tour.js";
import { versusPanel } from "./versus.js";
import { whyTool } from "./why.js";
import { Deck } from "./widgets.js";

const NOT_LIVE =
  "This run was recorded with other weights. It plays as recorded; any change reruns it with the model here.";

let mounted;

/** Gradio may build its tab again; the explorer and its state are made once. */
export async function mount(element, base) {
  mounted ??= createExplorer(new Server(base));
  element.append(await mounted);
}

async function createExplorer(server) {
  const start = await (await server.fetch("start")).json();
  const session = new Session(server);
  const player = new Player();
  const message = h("span");
  const alert = h(
    "div.notice.alert",
    { role: "alert", hidden: true },
    message,
    button("Dismiss", () => say("")),
  );
  function say(text) {
    message.textContent = text;
    alert.hidden = !text;
  }
  const status = h("div.status", { role: "status" });
  player.legend.after(status);

  // The player is loaded first, since the tools' listeners read from it.
  session.on("run", ({ play, samePhoto }) => {
    const earlier = samePhoto ? player.run : null;
    why.forget();
    player.load(session.recording, earlier);
    if (play) player.autoplay();
    status.replaceChildren(...steeringChips(session), sightLine(session), changeLine(player, earlier));
    say(session.live ? "" : NOT_LIVE);
  });
  session.on("fault", say);

  const photos = gallery(session, start.examples);
  const controls = new Controls(session, start);
  const paint = paintTool(session, player);
  const repair = repairTool(session, player);
  const why = whyTool(session, player, repair);
  const opened = [
    paint,
    why.tool,
    repair.tool,
    codebookTool(session, player, paint, start.dataset),
    controls.more,
    shareTool(session, photos.pick),
  ];
  const tools = h(
    "section.card.tools",
    { "aria-label": "Tools" },
    opened.map((tool) => tool.element),
  );
  for (const tool of opened) {
    tool.on(
      "toggle",
      () =>
        getComputedStyle(tool.element).position === "fixed" &&
        player.boards.element.scrollIntoView(),
    );
  }
  const deck = new Deck(session, [
    {
      title: "Whole run",
      line: CHART_LINE,
      element: h("div.whole", {}, controls.order, player.chart.element),
    },
    versusPanel(session, start.thesis),
    gridPanel(session, start.fixed_rates),
    forwardPanel(session, player),
  ]);
  const tour = guidedTour({ player, controls: controls.element, tools });

  const root = h(
    "div.explorer",
    { "aria-busy": "true" },
    h("div.toolbar", {}, photos.elements, tour.opener),
    alert,
    h(
      "div.columns",
      { inert: true },
      h(
        "div.column",
        {},
        h("div.card.stage", {}, player.boards.element, player.caption),
        deck.element,
      ),
      h("div.column", {}, controls.element, tools),
    ),
    tour.card,
  );
  session.on("run", () => (root.querySelector(".columns").inert = false));
  session.on("busy", (busy) => root.setAttribute("aria-busy", busy));
  const host = isolated(baseStyles + playerStyles + explorerStyles, root);
  player.transport.listen(host);
  acceptFiles(session, host);
  bridge(session);
  openLink(session, start.settings);
  return host;
}

/** A link that no longer works still opens the first example, and says what was wrong. */
function openLink(session, settingNames) {
  const plain = session.wanted;
  const onFault = (fault) =>
    session
      .go(plain)
      .then((shown) => shown && session.emit("fault", `This link does not work here. ${fault}`));
  session.go(linkedState(settingNames), { onFault });
}

/** Tell the other tabs what is shown, and take what they send. */
function bridge(session) {
  session.on("run", () => {
    const detail = JSON.stringify(plainState(session.shown));
    window.dispatchEvent(new CustomEvent("captionlab:view", { detail }));
  });
  window.addEventListener("captionlab:show", ({ detail: { model, seed, settings, photo } }) => {
    const { wanted } = session;
    session.go(
      {
        photo: photo ? { id: photo } : wanted.photo,
        model: model ?? wanted.model,
        seed: seed ?? wanted.seed,
        settings: { ...(model ? {} : { ...wanted.settings, ...NO_BRANCH }), ...settings },
      },
      { play: true },
    );
  });
}

/** What steers the caption besides the settings. A click lets go of it. */
function steeringChips(session) {
  const { hidden, pins, template, start, start_step } = session.recording.settings;
  const chip = (label, clear) =>
    button(`${label} ✕`, clear, { class: "chip", "aria-label": `Clear: ${label}` });
  return [
    hidden.length &&
      chip(`${plural(hidden.length, "code")} hidden`, () => session.change({ hidden: [] })),
    template && chip("template", () => session.change({ template: "" })),
    pins.length && chip(plural(pins.length, "pin"), () => session.change({ pins: [] })),
    start.length && chip(`branched at step ${start_step}`, () => session.change(NO_BRANCH)),
  ].filter(Boolean);
}

/** What the paint keeps the model from seeing. */
function sightLine({ sight }) {
  if (sight?.guessing)
    return h("span.notice.guessing", {}, "The subject is hidden, so the model is guessing.");
  const parts = sight?.unseen ?? [];
  return parts.length ? h("span.note.painted-out", {}, `It cannot see: ${parts.join(", ")}.`) : "";
}

function changeLine({ run, tokens }, earlier) {
  if (!earlier) return "";
  const before = earlier.recording.caption;
  if (before === run.recording.caption) return h("span.note", {}, "The caption stayed the same.");
  const count = tokens.marked.size ? `${plural(tokens.marked.size, "new word")}, underlined. ` : "";
  return h("span.note", {}, `${count}Before: `, h("q", {}, before));
}
