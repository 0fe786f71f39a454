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

  function rectangle([x0, y0], [x1, y1]) {
    const between = (value, a, b) => Math.min(a, b) <= value && value <= Math.max(a, b);
    return everything().filter((position) => {
      const [x, y] = coordinates(position);
      return between(x, x0, x1) && between(y, y0, y1);
    });
  }

  /** The cells near a line, so that a quick stroke leaves no gaps. */
  function swept([x0, y0], [x1, y1]) {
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
  let keptLast = null; // what was hidden after the latest "keep only" stroke

  function begin(cell) {
    const before = session.settings.hidden;
    // A first "keep only" stroke hides all the rest; those that follow it add to what is kept.
    const base = effect.value === "keep" && `${before}` !== keptLast ? everything() : before;
    stroke = { base, first: cell, previous: null, cells: [] };
    extend(cell);
  }

  function extend(cell) {
    if (`${cell}` === `${stroke.previous}`) return;
    stroke.cells =
      shape.value === "box"
        ? rectangle(stroke.first, cell)
        : [...stroke.cells, ...swept(stroke.previous ?? cell, cell)];
    stroke.previous = cell;
    stroke.hidden = new Set(stroke.base);
    for (const each of stroke.cells)
      stroke.hidden[effect.value === "hide" ? "add" : "delete"](each);
    boards.mark({ hidden: stroke.hidden });
  }

  function finish() {
    if (stroke.cells.length) {
      commit(stroke.hidden);
      if (effect.value === "keep") keptLast = `${session.settings.hidden}`;
    } else {
      boards.mark({ hidden: new Set(session.settings.hidden) });
      session.emit("fault", "That stroke missed the yellow box, which is all that the model reads.");
    }
    stroke = null;
  }

  boards.on("press", (cell) => tool.isOpen && begin(cell));
  boards.on("drag", (cell) => stroke && extend(cell));
  boards.on("release", () => stroke && finish());
  boards.on("activate", ({ position, keyboard }) => {
    if (!tool.isOpen || !keyboard) return;
    const isFirstCorner = !stroke && shape.value === "box";
    (stroke ? extend : begin)(coordinates(position));
    if (!isFirstCorner) finish();
  });
  return tool;
}
