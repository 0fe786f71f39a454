// What a reload brings back. It lives with the browser's tab, and holds no photo, only its id.

import { FRESH, withLayers } from "./state.js";

const MEMORY = "captionlab-explorer";

export function keepInTab(session) {
  function keep() {
    if (!session.shown) return;
    // A reload ends an experiment, and so brings back the person's own settings.
    const { wanted } = session;
    const state = withLayers(wanted, wanted.experiment && { experiment: null, draw: null });
    try {
      sessionStorage[MEMORY] = JSON.stringify({ ...state, photo: state.photo.id });
    } catch {} // A framed page may have no storage.
  }
  session.on("wanted", keep);
  addEventListener("pagehide", keep); // An upload that was sent again has a new id by now.
}

/** The state before a reload. A page that was opened by its address has none. */
export function stateBeforeReload(session) {
  if (performance.getEntriesByType("navigation")[0]?.type === "navigate") return null;
  try {
    const { photo: id, ...state } = JSON.parse(sessionStorage[MEMORY]);
    return { ...FRESH, ...state, photo: session.photoWithId(id) };
  } catch {
    return null;
  }
}
