// A photo's pixels, as `data/photos.py` and Pillow treat them. A picture is an ImageData.

import { Fault } from "../explorer/server.js";
import { clamp, upTo } from "../player/dom.js";

const WORKING_SIDE = 1024;

function drawn(source, side) {
  const scale = Math.min(side / Math.max(source.width, source.height), 1);
  const [width, height] = [source.width, source.height].map((n) => Math.max(Math.round(n * scale), 1));
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, width, height);
  context.drawImage(source, 0, 0, width, height);
  source.close();
  return context;
}

/** Upright sRGB, flattened onto white. */
export async function loadPicture(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Fault(
      `${file.name} is not a photo that this browser can read, or it is damaged. ` +
        "JPEG, PNG and WebP work everywhere.",
    );
  });
  const context = drawn(bitmap, WORKING_SIDE);
  return context.getImageData(0, 0, context.canvas.width, context.canvas.height);
}

/** A JPEG at most `side` pixels wide, as a data URL. */
export async function pictureUrl(picture, side) {
  const { canvas } = drawn(await createImageBitmap(picture), side);
  const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
  return new FileReaderSync().readAsDataURL(jpeg);
}

/** A square of RGB values from 0 to 255. */
export function pictureOf(values) {
  const side = Math.sqrt(values.length / 3);
  const picture = new ImageData(side, side);
  picture.data.fill(255);
  values.forEach((value, index) => (picture.data[index + Math.floor(index / 3)] = value));
  return picture;
}

/** The pixels inside a box of fractions, and at least one. */
export function cropped({ width, height, data }, box) {
  const span = (from, to, size) => {
    const first = clamp(Math.round(from * size), 0, size - 1);
    return [first, clamp(Math.round(to * size), first + 1, size) - first];
  };
  const [[left, across], [top, down]] = [span(box[0], box[2], width), span(box[1], box[3], height)];
  const part = new ImageData(across, down);
  for (const row of upTo(down)) {
    const start = 4 * ((top + row) * width + left);
    part.data.set(data.subarray(start, start + 4 * across), 4 * row * across);
  }
  return part;
}

function bicubic(distance) {
  const x = Math.abs(distance);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
}

/** Resize the middle `span` pixels of each row to `side`, and turn rows into columns. */
function resizedRows({ width, height, data }, span, side) {
  const [turned, scale] = [new ImageData(height, side), span / side];
  const [out, stretch] = [turned.data, Math.max(scale, 1)];
  for (let x = 0; x < side; x++) {
    const centre = (width - span) / 2 + (x + 0.5) * scale;
    const [first, end] = [-2, 2].map((k) => clamp(Math.floor(centre + k * stretch + 0.5), 0, width));
    const weights = upTo(end - first).map((i) => bicubic((first + i + 0.5 - centre) / stretch));
    const total = weights.reduce((sum, weight) => sum + weight);
    for (let y = 0; y < height; y++)
      for (let channel = 0; channel < 3; channel++) {
        let sum = 0;
        const start = 4 * (y * width + first) + channel;
        for (let i = 0; i < weights.length; i++) sum += weights[i] * data[start + 4 * i];
        out[4 * (x * height + y) + channel] = sum / total;
      }
  }
  return turned;
}

const withoutAlpha = ({ data }) => data.filter((_, index) => index % 4 < 3);

/**
 * A square of RGB values, of the whole picture or of its `middle` square.
 * It is Pillow's bicubic filter: each browser's own would give other codes.
 */
export function squashed(picture, side, middle = false) {
  const shorter = Math.min(picture.width, picture.height);
  const [across, down] = middle ? [shorter, shorter] : [picture.width, picture.height];
  return withoutAlpha(resizedRows(resizedRows(picture, across, side), down, side));
}

const CRC_TABLE = Int32Array.from(upTo(256), (byte) =>
  upTo(8).reduce((crc) => (crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1), byte),
);

/** The CRC-32 of the pixels. With the seed, it fixes a photo's random draws. */
export function checksum({ data }) {
  let crc = -1;
  for (let index = 0; index < data.length; index++)
    if (index % 4 < 3) crc = CRC_TABLE[(crc ^ data[index]) & 255] ^ (crc >>> 8);
  return ~crc >>> 0;
}
