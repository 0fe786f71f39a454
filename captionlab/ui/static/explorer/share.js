// Taking a run away: a GIF, a page, JSON, or a link.

import { button, h, note } from "../player/dom.js";
import { FRESH, STEERING, lent, requestOf, without } from "./state.js";
import { Panel } from "./widgets.js";

const ADDRESS_MS = 300;

/** The address of what is shown. It names only the settings that differ from the defaults. */
function linkTo({ shown, recording, about: { defaults } }) {
  const query = new URLSearchParams(shown.photo.resend ? {} : { example: shown.photo.id });
  const { model, faithful, seed } = requestOf(shown);
  if (model) query.set("model", model);
  if (faithful) query.set("faithful", true);
  if (seed) query.set("seed", seed);
  for (const [key, value] of Object.entries(recording.settings)) {
    const text = JSON.stringify(value);
    if (text !== JSON.stringify(defaults[key]))
      query.set(key, typeof value === "string" ? value : text);
  }
  return `${location.origin}${location.pathname}?${query}`;
}

/**
 * The state that this page's address names. The server checks it; other parameters are ignored.
 * With an example, its model and settings are for that photo. With none, they are for any.
 */
export function linkedState(settingNames) {
  const query = new URLSearchParams(location.search);
  const read = (key) => {
    try {
      return key === "template" ? query.get(key) : JSON.parse(query.get(key));
    } catch {
      return query.get(key);
    }
  };
  const settings = Object.fromEntries(
    [...settingNames, "seed"].filter((key) => query.has(key)).map((key) => [key, read(key)]),
  );
  const [id, model, faithful] = [query.get("example"), query.get("model"), read("faithful") === true];
  if (id) return { ...lent({ id }, model, settings), faithful };
  const chosen = without(settings, STEERING);
  return { ...FRESH, photo: {}, model, faithful, chosen, here: without(settings, Object.keys(chosen)) };
}

export function shareTool(session, pickFile) {
  const { isLocal } = session.server;

  async function save(format) {
    const { recording } = session;
    const canAsk = format !== "gif" && !isLocal && session.isDiffusion && session.live;
    const regions =
      canAsk && (await session.inspect("regions", { method: "attention" }, { channel: "export" }));
    const whole = regions ? { ...recording, attention: regions.heat } : recording;
    const file =
      format === "json"
        ? new Blob([JSON.stringify(whole)], { type: "application/json" })
        : await session.server.export(format, whole);
    const stem = recording.scene.name
      .replace(/\.\w+$/, "")
      .replace(/[^\p{L}\p{N}]+/gu, "-")
      .toLowerCase()
      .slice(0, 60);
    const href = URL.createObjectURL(file);
    h("a", { href, download: `captionlab-${stem}.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  const saver = (format, title) =>
    button(
      format.toUpperCase(),
      () => session.busy(save(format)).catch((fault) => session.report(fault)),
      { title },
    );
  const link = h("input", {
    type: "text",
    readonly: true,
    "aria-label": "Link",
    onfocus: () => link.select(),
  });
  const line = note();
  const copy = button("Copy link", async () => {
    link.select();
    // The clipboard is closed to pages served over plain HTTP, as in a classroom.
    const copied = await navigator.clipboard?.writeText(link.value).then(
      () => true,
      () => false,
    );
    line.textContent = copied ? "Copied." : "The link is selected: copy it with your keyboard.";
  });
  let addressTimer;
  session.on("run", () => {
    link.value = linkTo(session);
    // The static page's own address is the link. Browsers limit how often that may change.
    clearTimeout(addressTimer);
    const keep = () => history.replaceState(null, "", link.value + location.hash);
    if (isLocal) addressTimer = setTimeout(keep, ADDRESS_MS);
    line.textContent = session.shown.photo.resend
      ? "A link carries these settings but not your photo. The JSON file carries both."
      : "The link opens this example with these settings.";
  });
  if (isLocal)
    return new Panel(
      { title: "Save", line: "A link to this run, or JSON to open in the app." },
      h("div.row", {}, link, copy, saver("json", "To open in the app")),
      line,
    );
  return new Panel(
    { title: "Save", line: "A GIF for a slide, a page that plays offline, or JSON to open here again." },
    h(
      "div.row",
      {},
      saver("gif", "For a slide"),
      saver("html", "One file that plays offline"),
      saver("json", "To open here again"),
      button("Open JSON…", pickFile),
    ),
    h("div.row", {}, link, copy),
    line,
  );
}
