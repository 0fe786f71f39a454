// Painting the mask: codes that neither guidance branch may see.

import { button, h, note, upTo } from "../player/dom.js";
import { Tool, segments } from "./widgets.js";

export function paintTool(session, { boards }) {
  const shape = segments("Tool", [
    ["brush", "Brush"],
    ["box", "Box"],
  ]);
  const effect = segments("Effect", [
    ["hide", "Hide"],
    ["keep", "Keep only"],
    ["show", "Unhide"],
  ]);
  const everything = () => upTo(boards.grid ** 2);
  const commit = (hidden) => session.change({ hidden: [...hidden].sort((a, b) => a - b) });

  async function preset(hideBird) {
    const answer = await session.busy(session.inspect("foreground"));
    if (!answer) return;
    const bird = new Set(answer.positions);
    if (!bird.size) session.emit("fault", "No part of this photo looks like a bird.");
    else commit(everything().filter((position) => bird.has(position) === hideBird));
  }

  const tool = new Tool(
    "Paint the mask",
    "Hide part of the photo",
    h(
      "div.row",
      {},
      button("Hide the bird", () => preset(true)),
      button("Hide the background", () => preset(false)),
    ),
    h("div.row", {}, shape, effect),
    note("Drag over the photo or the codes. On the code map, the arrow keys and Enter paint too."),
  );
  tool.on("toggle", () => boards.element.classList.toggle("painting", tool.isOpen));

  const coordinates = (position) => [position % boards.grid, Math.floor(position / boards.grid)];

  function rectangle(from, to) {
    const [[x0, y0], [x1, y1]] = [from, to].map(coordinates);
    const between = (value, a, b) => Math.min(a, b) <= value && value <= Math.max(a, b);
    return everything().filter((position) => {
      const [x, y] = coordinates(position);
      return between(x, x0, x1) && between(y, y0, y1);
    });
  }

  /** The cells near a line, so that a quick stroke leaves no gaps. */
  function swept(from, to) {
    const [[x0, y0], [x1, y1]] = [from, to].map(coordinates);
    const count = Math.max(Math.abs(x1 - x0), Math.abs(y1 - y0), 1);
    const points = upTo(count + 1).map((i) => [
      x0 + ((x1 - x0) * i) / count,
      y0 + ((y1 - y0) * i) / count,
    ]);
    return everything().filter((position) => {
      const [x, y] = coordinates(position);
      return points.some(([px, py]) => Math.hypot(x - px, y - py) <= boards.grid * 0.094);
    });
  }

  let stroke = null;

  function begin(position) {
    const before = session.settings.hidden;
    // A first "keep only" stroke hides all the rest; later ones add to what is kept.
    const base = effect.value === "keep" && !before.length ? everything() : before;
    stroke = { base, first: position, previous: position, cells: [] };
    extend(position);
  }

  function extend(position) {
    stroke.cells =
      shape.value === "box"
        ? rectangle(stroke.first, position)
        : [...stroke.cells, ...swept(stroke.previous, position)];
    stroke.previous = position;
    stroke.hidden = new Set(stroke.base);
    for (const cell of stroke.cells)
      stroke.hidden[effect.value === "hide" ? "add" : "delete"](cell);
    boards.mark({ hidden: stroke.hidden });
  }

  function finish() {
    commit(stroke.hidden);
    stroke = null;
  }

  boards.on("press", (position) => tool.isOpen && begin(position));
  boards.on("drag", (position) => stroke && extend(position));
  boards.on("release", () => stroke && finish());
  boards.on("activate", ({ position, keyboard }) => {
    if (!tool.isOpen || !keyboard) return;
    const isFirstCorner = !stroke && shape.value === "box";
    if (stroke) extend(position);
    else begin(position);
    if (!isFirstCorner) finish();
  });
  return tool;
}
