// The Explore tab: the player, and the tools around it.

import baseStyles from "../player/base.css" with { type: "css" };
import playerStyles from "../player/player.css" with { type: "css" };
import explorerStyles from "./explorer.css" with { type: "css" };
import { button, h, isolated } from "../player/dom.js";
import { CHART_LINE, Player } from "../player/player.js";
import { Run } from "../player/run.js";
import { bridge } from "./bridge.js";
import { changedChips } from "./chips.js";
import { codebookTool } from "./codebook.js";
import { Controls } from "./controls.js";
import { experimentsBar } from "./experiments.js";
import { forwardPanel } from "./forward.js";
import { acceptFiles, gallery } from "./gallery.js";
import { gridPanel } from "./grid.js";
import { keepInTab, stateBeforeReload } from "./memory.js";
import { modelPanel } from "./models.js";
import { paintTool } from "./paint.js";
import { repairTool } from "./repair.js";
import { Server } from "./server.js";
import { Session } from "./session.js";
import { linkedState, shareTool } from "./share.js";
import { FRESH, withPhoto } from "./state.js";
import { guidedTour } from "./tour.js";
import { versusPanel } from "./versus.js";
import { whyTool } from "./why.js";
import { Deck, Panel } from "./widgets.js";

const HINT = "Try an experiment or move a slider. The caption that it replaces will stand here.";
const NOT_LIVE =
  "This run was recorded with other weights. It plays as recorded; any change reruns it with the model here.";

let mounted;

/** Gradio may build its tab again; the explorer and its state are made once. Returns its `bridge`. */
export async function mount(element, base) {
  mounted ??= createExplorer(new Server(base));
  const { host, forOtherTabs } = await mounted;
  element.append(host);
  return forOtherTabs;
}

export async function createExplorer(server) {
  const start = await server.start();
  const session = new Session(server, start.options);
  const player = new Player(HINT);
  const stage = h("div.card.stage", {}, player.boards.element, player.caption);

  // The player is loaded first, since the tools' listeners read from it.
  let earlier = null;
  session.on("run", ({ play, samePhoto, continues }) => {
    const { experiment, draw } = session.shown;
    const { against, label, says } = (!draw && experiment) || {};
    // All through a drag, the caption is compared with the one from before it.
    if (!continues) earlier = against ? new Run(against) : samePhoto ? player.run : null;
    why.forget();
    player.load(session.recording, earlier, { label, cause: says });
    if (play) player.autoplay();
    if (play && player.tokens.element.getBoundingClientRect().top < 0) stage.scrollIntoView();
  });

  const photos = gallery(session, start.galleries);
  const experiments = experimentsBar(session);
  const controls = new Controls(session, start);
  const paint = paintTool(session, player);
  const repair = repairTool(session, player);
  const why = whyTool(session, player, repair);
  const tools = new Deck(session, "Tools", [
    modelPanel(session, start.picks_by_photo),
    controls.panel,
    paint,
    why.tool,
    repair.tool,
    ...(server.isLocal ? [] : [codebookTool(session, player, paint, start.dataset)]),
    shareTool(session, photos.pick),
  ]);
  const views = new Deck(session, "Views", [
    new Panel({ title: "Whole run", line: CHART_LINE }, player.chart.element),
    versusPanel(session),
    gridPanel(session, start.fixed_rates),
    forwardPanel(session, player),
  ]);
  const tour = guidedTour(session, { player, controls, experiments, why, tools: tools.tabs });
  player.footnotes.prepend(changedChips(session, player.transport.toggle));

  const columns = h(
    "div.columns",
    { inert: true },
    h(
      "div.front",
      {},
      stage,
      experiments,
      h("div.side", {}, controls.element, tools.element),
      player.footnotes,
    ),
    views.element,
  );
  const root = h(
    "div.explorer",
    { "aria-busy": "true" },
    h("div.toolbar", {}, photos.elements, tour.opener),
    alertBar(session),
    columns,
    tour.card,
  );
  session.on("run", () => (columns.inert = false));
  session.on("busy", (busy) => root.setAttribute("aria-busy", busy));
  const host = isolated(baseStyles + playerStyles + explorerStyles, root);
  player.transport.listen(host);
  // A button that its own click disables, such as the last Undo, would take the focus with it.
  session.on("wanted", () => {
    if (host.shadowRoot.activeElement?.disabled)
      player.transport.toggle.focus({ preventScroll: true });
  });
  keepClearOf(stage, tools, root);
  acceptFiles(session, host);
  keepInTab(session);
  return { host, forOtherTabs: bridge(session, openFirst(session, start.settings)) };
}

function alertBar(session) {
  const message = h("span");
  const dismiss = button("Dismiss", () => say(""));
  const element = h("div.notice.alert", { role: "alert", hidden: true }, message, dismiss);
  function say(text) {
    message.textContent = text;
    element.hidden = !text;
  }
  session.on("run", () => say(session.live ? "" : NOT_LIVE));
  session.on("fault", say);
  return element;
}

/** On a narrow screen the stage stays at the top, and a tool that opens is brought up under it. */
function keepClearOf(stage, tools, root) {
  const measure = () => root.style.setProperty("--stage-height", `${stage.offsetHeight}px`);
  new ResizeObserver(measure).observe(stage);
  tools.on("open", () => {
    measure();
    if (getComputedStyle(stage).position === "sticky") tools.element.scrollIntoView();
  });
}

/** A state that no longer works still opens the first example, and says what was wrong. */
async function openFirst(session, settingNames) {
  const earlier = stateBeforeReload(session);
  const attempts = earlier ? [earlier, withPhoto(earlier, {})] : [linkedState(settingNames)];
  let firstFault = "";
  for (const state of [...attempts, { ...FRESH, photo: {} }]) {
    let fault = "";
    await session.go(state, { onFault: (message) => (fault = message) });
    if (!fault) break;
    firstFault ||= earlier || !location.search ? fault : `This link does not work here. ${fault}`;
  }
  if (firstFault) session.emit("fault", firstFault);
}
