// The Explore tab: the player, and the tools around it.

import baseStyles from "../player/base.css" with { type: "css" };
import playerStyles from "../player/player.css" with { type: "css" };
import explorerStyles from "./explorer.css" with { type: "css" };
import { button, h, isolated } from "../player/dom.js";
import { CHART_LINE, Player } from "../player/player.js";
import { Run } from "../player/run.js";
import { codebookTool } from "./codebook.js";
import { Controls } from "./controls.js";
import { forwardPanel } from "./forward.js";
import { acceptFiles, gallery } from "./gallery.js";
import { gridPanel } from "./grid.js";
import { lessonsBar } from "./lessons.js";
import { keepInTab, stateBeforeReload } from "./memory.js";
import { paintTool } from "./paint.js";
import { repairTool } from "./repair.js";
import { Server } from "./server.js";
import { NO_BRANCH, NO_STEERING, Session, plainState } from "./session.js";
import { linkedState, shareTool } from "./share.js";
import { changeLine, changedChips } from "./status.js";
import { guidedTour } from "./tour.js";
import { versusPanel } from "./versus.js";
import { whyTool } from "./why.js";
import { Deck, refill } from "./widgets.js";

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
  player.remark.after(status);

  // The player is loaded first, since the tools' listeners read from it.
  session.on("run", ({ play, samePhoto }) => {
    const { against } = session.shown;
    const earlier = against ? new Run(against.recording) : samePhoto ? player.run : null;
    why.forget();
    player.load(session.recording, earlier);
    if (play) player.autoplay();
    if (play && player.tokens.element.getBoundingClientRect().top < 0)
      player.boards.element.scrollIntoView();
    const lines = [...changedChips(session), changeLine(player, earlier, against?.label)];
    refill(status, lines, player.transport.toggle);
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
    lessonsBar(session, start.thesis),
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
  // A button that its own click disables, such as the last Undo, would take the focus with it.
  session.on("wanted", () => {
    if (host.shadowRoot.activeElement?.disabled)
      player.transport.toggle.focus({ preventScroll: true });
  });
  acceptFiles(session, host);
  bridge(session, player.tokens.element);
  keepInTab(session);
  openFirst(session, start.settings);
  return host;
}

/** A state that no longer works still opens the first example, and says what was wrong. */
function openFirst(session, settingNames) {
  const [plain, earlier] = [session.wanted, stateBeforeReload()];
  const giveUp = (fault) => {
    const text = earlier ? fault : `This link does not work here. ${fault}`;
    session.go(plain).then((shown) => shown && session.emit("fault", text));
  };
  const withoutPhoto = (fault) => {
    const state = { ...session.changed(NO_STEERING), photo: {} };
    session.go(state, { onFault: giveUp }).then((shown) => shown && session.emit("fault", fault));
  };
  session.go(earlier ?? linkedState(settingNames), { onFault: earlier ? withoutPhoto : giveUp });
}

/** Tell the other tabs what is shown, and take what they send. */
function bridge(session, caption) {
  session.on("run", () => {
    const detail = JSON.stringify(plainState(session.shown));
    window.dispatchEvent(new CustomEvent("captionlab:view", { detail }));
  });
  window.addEventListener("captionlab:show", ({ detail: { model, seed, settings, photo } }) => {
    const wanted = session.changed({});
    session.go(
      {
        photo: photo ? { id: photo } : wanted.photo,
        model: model ?? wanted.model,
        seed: seed ?? wanted.seed,
        settings: { ...(model ? {} : { ...wanted.settings, ...NO_BRANCH }), ...settings },
      },
      { play: true },
    ).then((shown) => shown && caption.scrollIntoView({ block: "nearest" }));
  });
}
