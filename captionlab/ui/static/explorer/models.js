// Choosing a model: what it is, how good it is, and what it cannot do.

import { field, h, menu } from "../player/dom.js";
import { requestOf } from "./state.js";
import { Panel } from "./widgets.js";

/** A server that was started on one model does not pick by photo. */
export function modelPanel(session, picksByPhoto) {
  const models = menu([], {
    onchange: () => session.chooseModel({ model: models.value || null }),
  });
  const [picked, what, quality] = [h("p.note.picked"), h("p.what"), h("p.quality")];
  const lacks = h("ul.lacks.note");

  session.on("run", () => {
    const { about, shown } = session;
    const automatic = (shown.lentModel ?? shown.model) ? "By the photo" : `By the photo: ${about.name}`;
    models.replaceChildren(
      ...(picksByPhoto ? [h("option", { value: "" }, automatic)] : []),
      ...session.models.map((name) => h("option", { value: name }, name)),
    );
    picked.hidden = !picksByPhoto;
    picked.textContent = shown.lentModel
      ? "This model came with the photo. The next photo goes to the one that fits it."
      : shown.model
        ? "You chose this model, so it captions every photo."
        : `This photo went to a model of the subject “${about.subject}”.`;
    what.textContent = about.what;
    quality.replaceChildren(h("b", {}, "Quality: "), about.quality);
    const reasons = [...Object.values(about.lacks), ...about.experiments.map((e) => e.lacking)];
    lacks.replaceChildren(...[...new Set(reasons)].filter(Boolean).map((why) => h("li", {}, why)));
    lacks.hidden = !lacks.children.length;
  });
  session.on("wanted", () => {
    models.value = requestOf(session.wanted).model ?? (picksByPhoto ? "" : session.about?.name);
  });
  return new Panel(
    { title: "Model" },
    h("div.model", {}, field("Model", models)),
    picked,
    what,
    quality,
    lacks,
  );
}
