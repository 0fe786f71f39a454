// An upload on its way to codes, as `vision/encoder.py` and `subjects/birds/check.py` take it.

import { Fault } from "../explorer/server.js";
import { graphsOf, remembered } from "./files.js";
import { checksum, cropped, pictureOf, pictureUrl, squashed } from "./pixels.js";

const WHOLE = [0, 0, 1, 1];

/** The connected pieces of a square map of flags, as lists of positions. */
function piecesOf(flags, touchAtCorners) {
  const side = Math.sqrt(flags.length);
  const left = new Set([...flags.keys()].filter((position) => flags[position]));
  const touch = (a, b) => {
    const [x, y] = [(a % side) - (b % side), Math.floor(a / side) - Math.floor(b / side)];
    return x * x + y * y <= (touchAtCorners ? 2 : 1);
  };
  const pieces = [];
  for (const first of left) {
    const piece = [first];
    left.delete(first);
    for (const position of piece)
      for (const other of left) if (touch(position, other) && left.delete(other)) piece.push(other);
    pieces.push(piece);
  }
  return pieces;
}

/** Call a graph on a picture, resized to the square that it takes. */
async function lookAt(file, name, picture, { middle, ...values } = {}) {
  const graphs = await graphsOf(file);
  const { shape } = (await graphs.open(name)).inputMetadata.find((input) => input.name === "pixels");
  return graphs.call(name, { ...values, pixels: squashed(picture, shape[1], middle) });
}

export class Upload {
  constructor(picture, name) {
    Object.assign(this, { picture, name, key: checksum(picture) });
  }

  // Each network looks at a picture once.
  features = remembered(async (view) => (await lookAt(SITE.backbone, "describe", view)).features);
  birdChance = remembered(async (view) => (await lookAt(SITE.birds, "classify", view)).chance[0]);
  located = remembered(async () => {
    const features = await this.features(this.picture);
    const { edges, bird, people } = await lookAt(SITE.birds, "locate", this.picture, { features });
    const isThin = Math.min(edges[2] - edges[0], edges[3] - edges[1]) < SITE.bird_limits.smallest_side;
    const box = isThin ? WHOLE : [...edges];
    return { box, view: cropped(this.picture, box), bird, people };
  });

  /** Whether it is a bird's portrait, with no flock around it and no person beside it. */
  async showsBird() {
    const limits = SITE.bird_limits;
    const whole = await this.birdChance(this.picture);
    if (whole < limits.no_trace) return false;
    const { view, bird, people } = await this.located();
    const pieces = piecesOf(bird, false);
    const largest = Math.max(...pieces.map((piece) => piece.length));
    if (!pieces.length || (pieces.length >= 3 && largest < limits.main_piece * pieces.flat().length))
      return false;
    const persons = piecesOf(people, true).filter((piece) => piece.length >= limits.smallest_person);
    if (persons.flat().filter((position) => !bird[position]).length >= limits.a_person) return false;
    return whole >= limits.likely || (await this.birdChance(view)) >= limits.likely;
  }

  async notice(view) {
    const { possible, notice } = SITE.bird_limits;
    for (const one of [this.picture, view]) if ((await this.birdChance(one)) >= possible) return "";
    return notice;
  }

  /** The photo as a model sees it, in the form of an example's file. */
  seenBy = remembered(async (model) => {
    if (model.no_uploads) throw new Fault(`${model.about.name}: ${model.no_uploads}`);
    const { box, view } = model.frames_bird ? await this.located() : { box: WHOLE, view: this.picture };
    const given = model.reads_features ? { features: await this.features(view) } : { middle: true };
    const { codes, decoded } = await lookAt(model.encoder, "encode", view, given);
    const scene = {
      name: this.name,
      credit: "",
      notice: model.frames_bird ? await this.notice(view) : "",
      image: await pictureUrl(this.picture, SITE.preview_side),
      box: given.middle ? this.middleSquare(box) : box,
      tokenizer: model.tokenizer,
      key: this.key,
      grid: model.grid,
      codes,
      colours: codes.map((code) => model.colours[code]),
      decoded: await pictureUrl(pictureOf(decoded), SITE.preview_side),
    };
    return { scene };
  });

  middleSquare([left, top, right, bottom]) {
    const { width, height } = this.picture;
    const side = Math.min((right - left) * width, (bottom - top) * height);
    const [dx, dy] = [(right - left - side / width) / 2, (bottom - top - side / height) / 2];
    return [left + dx, top + dy, right - dx, bottom - dy];
  }
}
