// Between the explorer and the other tabs, which share its photo and can send it a run to show.

import { FRESH, lent } from "./state.js";

/**
 * Returns what the other tabs call as `window.explorer`. Both of its functions wait for `opening`,
 * the first run.
 */
export function bridge(session, opening) {
  /** Tell the other tabs what is shown, in the form that `Shared.current` reads. */
  function publish() {
    if (!session.shown) return "{}";
    const { shown, about, recording } = session;
    const { settings, seed } = recording;
    const detail = JSON.stringify({ photo: shown.photo.id, model: about.name, settings, seed });
    window.dispatchEvent(new CustomEvent("captionlab:view", { detail }));
    return detail;
  }
  session.on("run", publish);

  window.addEventListener("captionlab:show", async ({ detail }) => {
    await opening;
    const { model, keep_model, seed } = detail;
    const photo = detail.photo ? session.photoWithId(detail.photo) : session.wanted.photo;
    const here = { ...detail.settings, seed };
    const state = keep_model ? { ...FRESH, photo, model, here } : lent(photo, model, here);
    session.choices++;
    await session.go(state, { play: true });
    scrollTo(0, 0);
  });

  let holding = null;
  return {
    /** Make a file the photo. Resolves to why that failed, or else to nothing. */
    async upload(file) {
      await opening;
      let fault = "";
      await session.open(file, (message) => (fault = message));
      return fault;
    },

    /** What is shown, once an upload that the server had lost is back there, if that can be done. */
    async view() {
      await opening;
      // If it cannot, the handler that is given this view meets the same fault, and tells it.
      if (session.shown?.photo.resend) holding ??= session.ask("hold").catch(() => {});
      await holding;
      holding = null;
      return publish();
    },
  };
}
