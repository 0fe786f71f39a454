// Painting the mask: codes that neither guidance branch may see.

import { button, h, note, upTo } from "../player/dom.js";
import { Panel, segments, undoButton } from "./widgets.js";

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

  async function preset(hideSubject) {
    const answer = await session.busy(session.inspect("foreground"));
    if (!answer) return;
    const subject = new Set(answer.positions);
    commit(everything().filter((position) => subject.has(position) === hideSubject));
  }

  const presets = [
    button("", () => preset(true)),
    button("Hide the background", () => preset(false)),
  ];
  const lacking = note();
  const clear = button("Clear the paint", () => commit([]));
  const tool = new Panel(
    { title: "Paint" },
    h("div.row", {}, shape, effect),
    h("div.row", {}, presets),
    h("div.row", {}, undoButton(session), clear),
    note("Drag over the photo or the codes. On the code map, the arrow keys and Enter paint too."),
    lacking,
  );
  tool.on("toggle", () => boards.element.classList.toggle("painting", tool.isOpen));
  session.on("notFound", () => {
    for (const tools of [shape, effect]) tools.querySelector("input").checked = true;
    tool.open();
  });
  session.on("run", () => {
    const { noun, lacks } = session.about;
    presets[0].textContent = `Hide the ${noun}`;
    for (const each of presets) each.disabled = Boolean(lacks.foreground);
    lacking.textContent = lacks.foreground ?? "";
    clear.disabled = !session.recording.settings.hidden.length;
  });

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

  function begin(cell, byKeys = false) {
    const before = session.settings.hidden;
    // A first "keep only" stroke hides all the rest; those that follow it add to what is kept.
    const base = effect.value === "keep" && `${before}` !== keptLast ? everything() : before;
    stroke = { base, first: cell, previous: null, cells: [], byKeys };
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
    const { cells, hidden } = stroke;
    if (!cells.length) {
      drop();
      session.emit("fault", "That stroke missed the part of the photo that the model reads.");
      return;
    }
    stroke = null;
    commit(hidden);
    if (effect.value === "keep") keptLast = `${session.settings.hidden}`;
  }

  /** Forget a stroke that is half drawn. */
  function drop() {
    if (!stroke) return;
    stroke = null;
    boards.mark({ hidden: new Set(session.recording.settings.hidden) });
  }

  document.addEventListener("keydown", (event) => event.key === "Escape" && drop());
  // A drag may begin before the answer to the last one has come, and must outlive it.
  session.on("wanted", () => stroke?.byKeys && drop());
  tool.on("toggle", drop);
  shape.addEventListener("change", drop);
  boards.on("press", (cell) => tool.isOpen && begin(cell));
  boards.on("drag", (cell) => stroke && extend(cell));
  boards.on("release", () => stroke && finish());
  boards.on("activate", ({ position, keyboard }) => {
    if (!tool.isOpen || !keyboard) return;
    const isFirstCorner = !stroke && shape.value === "box";
    if (stroke) extend(coordinates(position));
    else begin(coordinates(position), true);
    if (!isFirstCorner) finish();
  });
  return tool;
}
