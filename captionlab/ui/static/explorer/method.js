// The switch between our method and the thesis's. Each is a model, at its own defaults.

import { h, note } from "../player/dom.js";
import { segments } from "./widgets.js";

/** `faithfulSubjects` are the titles of the subjects that have a model of the thesis's method. */
export function methodSwitch(session, faithfulSubjects) {
  const choice = segments(
    "Method",
    [
      ["ours", "Ours"],
      ["thesis", "The thesis's"],
    ],
    () => session.chooseModel({ faithful: choice.value === "thesis" }),
  );
  const [ours, thesis] = choice.querySelectorAll("input");
  const line = note();

  function difference({ methods, about, recording }) {
    const { grid } = recording.scene;
    if (about.name === methods.thesis)
      return (
        `${grid}×${grid} pixel codes, and Algorithm 2: ${about.defaults.steps} steps from noise, ` +
        "with a new random mask at each."
      );
    if (about.name !== methods.ours) return `Neither: this run is by the model ${about.name}.`;
    if (methods.thesis)
      return "Ours has richer codes, another sampler and other guidance, for better captions.";
    return `This photo gets ours: the thesis's was trained only on ${faithfulSubjects.join(" and ")}.`;
  }

  // The switch shows the model that wrote the run, so the two cannot disagree.
  session.on("wanted", () => {
    if (!session.shown || session.wanted !== session.shown) return;
    const { methods, about } = session;
    ours.checked = about.name === methods.ours;
    thesis.checked = about.name === methods.thesis;
    thesis.disabled = !methods.thesis;
    line.textContent = difference(session);
  });
  return h(
    "div.method-switch",
    { hidden: !faithfulSubjects.length },
    h("b", { "aria-hidden": "true" }, "Method"),
    choice,
    line,
  );
}
