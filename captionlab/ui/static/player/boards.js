// The photo, the two views of its codes that guidance compares, and the decoded picture.

import { Emitter, clamp, h, plural } from "./dom.js";

const CANVAS_SIDE = 512;
const NIGHT = "#141a24";
const PAINT = "#000";
const MARK = "#ffc933";
const CURSOR_MOVES = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/**
 * Emits `press` and `drag` with a [column, row], which may lie outside the map, then `release`.
 * Emits `activate` with a position for a click or Enter.
 */
export class Boards extends Emitter {
  marks = {
    masked: null, // the codes that the masked view lacks, or null if that view has no effect
    hidden: new Set(),
    outlined: new Set(),
    heat: null,
    cursor: null,
  };

  constructor() {
    super();
    this.photo = h("img", { draggable: "false" });
    this.decoded = h("img", { alt: "The picture decoded from the codes", draggable: "false" });
    const canvas = (name) => h(`canvas.${name}`, { width: CANVAS_SIDE, height: CANVAS_SIDE });
    this.canvases = ["box", "map", "masked", "over"].map(canvas);
    [this.overPhoto, this.map, this.maskedMap, this.overDecoded] = this.canvases;
    Object.assign(this.map, { tabIndex: 0, role: "application" });
    this.map.ariaLabel = "Code map. The arrow keys move, and Enter picks a code.";
    this.map.addEventListener("keydown", (event) => this.moveCursor(event));
    this.map.addEventListener("blur", () => this.mark({ cursor: null }));
    this.fitted = h("div.fitted", {}, this.photo, this.overPhoto);
    this.credit = h("span.credit");
    this.readout = h("span.readout", { "aria-live": "polite" });
    this.photoLine = h("span.line");
    this.mapLine = h("span.line");
    this.maskedLine = h("span.line");
    this.compared = h("p.compared.line");
    const figure = (title, line, ...content) =>
      h("figure", {}, this.frame(content), h("figcaption", {}, h("b", {}, title), " ", line));
    this.element = h(
      "section.boards",
      { "aria-label": "What the model sees" },
      figure("Photo", this.photoLine, this.fitted, this.credit),
      figure("Whole view", this.mapLine, this.map, this.readout),
      figure("Masked view", this.maskedLine, this.maskedMap),
      figure("Decoded", h("span.line", {}, "from the codes"), this.decoded, this.overDecoded),
      this.compared,
    );
  }

  /** The whole frame takes the pointer: a stroke over the photo may start outside its box. */
  frame(content) {
    const frame = h("div.frame", {}, content);
    const canvas = frame.querySelector("canvas");
    const listen = (type, listener) =>
      frame.addEventListener(type, (event) => {
        if (!this.scene) return;
        const { left, top, width, height } = canvas.getBoundingClientRect();
        const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
        const [x, y] = shares.map((share) => Math.floor(share * this.grid));
        const inside = Math.min(x, y) >= 0 && Math.max(x, y) < this.grid;
        listener([x, y], inside ? y * this.grid + x : null, event);
      });
    listen("pointerdown", (cell, _, event) => {
      if (event.button !== 0) return;
      frame.setPointerCapture(event.pointerId);
      this.emit("press", cell);
    });
    listen("pointermove", (cell, cursor, event) => {
      if (cursor !== this.marks.cursor) this.mark({ cursor });
      if (frame.hasPointerCapture(event.pointerId)) this.emit("drag", cell);
    });
    listen("lostpointercapture", () => this.emit("release"));
    listen("pointerleave", () => this.mark({ cursor: null }));
    listen("click", (_, position) => {
      if (position != null) this.emit("activate", { position, keyboard: false });
    });
    return frame;
  }

  load(scene) {
    if (scene === this.scene) return;
    this.scene = scene;
    this.grid = scene.grid;
    this.photo.onload = () =>
      this.fitted.style.setProperty("--ratio", this.photo.naturalWidth / this.photo.naturalHeight);
    this.photo.src = scene.image;
    this.photo.alt = scene.name || "The photo";
    this.decoded.src = scene.decoded;
    this.credit.textContent = this.credit.title = scene.credit || scene.name;
    const isWhole = `${scene.box}` === "0,0,1,1";
    this.fitted.classList.toggle("cropped", !isWhole);
    this.photoLine.textContent = isWhole ? "all of it is read" : "read inside the box";
    const [left, top, right, bottom] = scene.box.map((edge) => 100 * edge);
    Object.assign(this.overPhoto.style, {
      left: `${left}%`,
      top: `${top}%`,
      width: `${right - left}%`,
      height: `${bottom - top}%`,
    });
    Object.assign(this.marks, { outlined: new Set(), heat: null, cursor: null });
  }

  moveCursor(event) {
    const { grid } = this;
    const from = this.marks.cursor ?? Math.floor(grid / 2) * (grid + 1);
    if (event.key in CURSOR_MOVES) {
      const [dx, dy] = CURSOR_MOVES[event.key];
      const within = (index) => clamp(index, 0, grid - 1);
      this.mark({
        cursor: within(Math.floor(from / grid) + dy) * grid + within((from % grid) + dx),
      });
    } else if (event.key === "Enter" || event.key === " ") {
      this.mark({ cursor: from });
      this.emit("activate", { position: from, keyboard: true });
    } else return;
    event.preventDefault();
  }

  mark(changes) {
    Object.assign(this.marks, changes);
    if (!this.scene) return;
    const { masked, hidden, heat, cursor } = this.marks;
    // A playing run changes only the masked view.
    const maskOnly = Object.keys(changes).join() === "masked";
    for (const canvas of maskOnly ? [this.maskedMap] : this.canvases) this.paint(canvas);
    const seen = this.grid ** 2 - hidden.size;
    const lost = masked && [...masked].filter((position) => !hidden.has(position)).length;
    this.mapLine.textContent = heat ? "lit: used" : plural(seen, "code");
    this.maskedLine.textContent = masked ? `lacks ${lost}` : "not used";
    this.maskedMap.classList.toggle("unused", !masked);
    this.compared.textContent = masked
      ? "Guidance weighs a guess from each."
      : "Only the whole view counts here.";
    this.element.classList.toggle("lit", heat != null);
    const where = `row ${Math.floor(cursor / this.grid) + 1}, column ${(cursor % this.grid) + 1}`;
    this.readout.textContent = cursor == null ? "" : `Code ${this.scene.codes[cursor]} · ${where}`;
  }

  paint(canvas) {
    const { masked, hidden, outlined, heat, cursor } = this.marks;
    const context = canvas.getContext("2d");
    const side = CANVAS_SIDE / this.grid;
    const corner = (position) => [
      (position % this.grid) * side,
      Math.floor(position / this.grid) * side,
    ];
    const square = (position, colour) => {
      context.fillStyle = colour;
      context.fillRect(...corner(position), side, side);
    };
    const outline = (position, colour, width) => {
      Object.assign(context, { strokeStyle: colour, lineWidth: width });
      context.strokeRect(...corner(position), side, side);
    };
    context.clearRect(0, 0, CANVAS_SIDE, CANVAS_SIDE);
    for (const [position, colour] of this.scene.colours.entries()) {
      const share = heat && (heat[position] / 100) ** 0.7;
      if (hidden.has(position)) square(position, PAINT);
      else if (canvas === this.maskedMap) {
        // A masked code is a gap, through which the hatching of a masked word shows.
        if (!masked?.has(position)) square(position, colour);
      } else if (canvas !== this.map) {
        if (heat) square(position, `rgb(20 26 36 / ${0.72 * (1 - share)})`);
      } else if (heat) {
        // A dark subject stays dark under a spotlight, so the map shows the values alone.
        square(position, NIGHT);
        square(position, `rgb(255 201 51 / ${share})`);
      } else square(position, colour);
    }
    for (const position of [...outlined, ...(cursor == null ? [] : [cursor])]) {
      outline(position, NIGHT, 8);
      outline(position, position === cursor ? "#fff" : MARK, 4);
    }
  }
}
