// What a recording says about each frame and position.

import { upTo } from "./dom.js";

export const PAD = 0;

// Yellow to blue, and light to dark: the order survives any colour blindness.
const CONFIDENCE_STOPS = [
  [240, 197, 60],
  [79, 185, 159],
  [43, 123, 209],
];

export function confidenceColour(percent, alpha = 1) {
  const low = percent < 50 ? 0 : 1;
  const share = percent / 50 - low;
  const mixed = CONFIDENCE_STOPS[low].map((v, i) => v + share * (CONFIDENCE_STOPS[low + 1][i] - v));
  return `rgb(${mixed.map(Math.round).join(" ")} / ${alpha})`;
}

export const passesText = (count) => `${count} ${count === 1 ? "pass" : "passes"}`;

export class Run {
  /** A word that differs from `truth`, by default the finished caption, counts as replaced. */
  constructor(recording, truth = recording.tokens.at(-1)) {
    this.recording = recording;
    this.truth = truth;
    this.last = recording.tokens.length - 1;
    this.length = truth.length;
    this.words = truth
      .slice(0, truth.includes(PAD) ? truth.indexOf(PAD) : undefined)
      .map((id) => recording.words[id]);
  }

  step(frame) {
    return (this.recording.first_step ?? 0) + frame;
  }

  /** The frames in which a position takes a new token. */
  changesOf(position) {
    const { tokens } = this.recording;
    return upTo(this.last + 1).filter((f) => !f || tokens[f][position] !== tokens[f - 1][position]);
  }

  cell(frame, position) {
    const { tokens, words, mask, confidence } = this.recording;
    const id = tokens[frame][position];
    let kind = id === this.truth[position] ? "word" : "replaced";
    if (id === mask) {
      const taken = this.recording.settings && this.wordBefore(frame, position);
      if (taken) return { kind: "remasked", word: words[taken] };
      kind = "mask";
    } else if (id === PAD) kind = "pad";
    // A caption ends at its first padding, so a word that stays beyond that is no part of it.
    else if (kind === "word" && position >= this.words.length)
      return { kind: "pad", word: words[id], dropped: true };
    const written = this.writtenAt(position, frame);
    const before = written && this.recording.settings ? tokens[written - 1][position] : mask;
    return {
      kind,
      word: words[id],
      // The model gave no chance to a token that has been there from the start.
      confidence: written ? confidence?.[frame][position] : null,
      replaces: kind === "word" && before !== mask && before !== PAD ? words[before] : null,
    };
  }

  /** How a token came to be there from the start. */
  origin(position) {
    const { settings, confidence } = this.recording;
    if (!settings) return "";
    if (settings.pins.some(([pinned]) => pinned === position)) return "pinned";
    return confidence[0][position] ? "given" : "from the starting noise";
  }

  /** The id that a position last held before this frame, if it has held any. */
  wordBefore(frame, position) {
    const { tokens, mask } = this.recording;
    return tokens.slice(0, frame).findLast((row) => row[position] !== mask)?.[position];
  }

  /** The frame in which a position took the token that it holds in `frame`. */
  writtenAt(position, frame = this.last) {
    const { tokens } = this.recording;
    const held = tokens[frame][position];
    return tokens.slice(0, frame).findLastIndex((row) => row[position] !== held) + 1;
  }

  /** The codes that the masked view lacked in the step to this frame, or at the start in the first. */
  maskedCodes(frame) {
    if (!this.recording.guided) return null;
    const bytes = atob(this.recording.image_masks[Math.min(frame || 1, this.last)]);
    const isSet = (index) => (bytes.charCodeAt(index >> 3) << (index & 7)) & 128;
    return new Set(upTo(this.recording.scene.codes.length).filter(isSet));
  }

  /** The likeliest tokens in the step to this frame, as [word, percent]. */
  alternatives(frame, position) {
    const { alternatives, probabilities, words } = this.recording;
    return (alternatives?.[frame][position] ?? [])
      .map((id, rank) => [words[id], probabilities[frame][position][rank]])
      .filter(([, percent]) => percent > 0);
  }

  /** The positions of the words that `other` lacks. */
  wordsNotIn(other) {
    return new Set(upTo(this.words.length).filter((at) => !other.words.includes(this.words[at])));
  }

  /** The positions outside the longest sequence of words shared with `other`. */
  differences(other) {
    const [a, b] = [this.words, other.words];
    const shared = upTo(a.length + 1).map(() => new Array(b.length + 1).fill(0));
    for (let i = a.length - 1; i >= 0; i--) {
      for (let j = b.length - 1; j >= 0; j--) {
        shared[i][j] =
          a[i] === b[j] ? shared[i + 1][j + 1] + 1 : Math.max(shared[i + 1][j], shared[i][j + 1]);
      }
    }
    const differing = new Set(upTo(a.length));
    for (let i = 0, j = 0; i < a.length && j < b.length;) {
      if (a[i] === b[j]) {
        differing.delete(i++);
        j++;
      } else if (shared[i + 1][j] >= shared[i][j + 1]) i++;
      else j++;
    }
    return differing;
  }
}
