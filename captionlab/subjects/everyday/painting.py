"""Training targets for paint: people's captions, cut where the paint hides something.

Every training photo shows some object, so a model that never saw paint puts a surfer where the
gull was. Paint that hides nothing keeps the whole caption, so paint alone does not shorten it.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from captionlab.data.text import PAD, UNKNOWN_TOKEN
from captionlab.subjects.everyday.phrases import (
    CLOTHES,
    KINDS,
    OPENERS,
    OWNERS,
    NounPhrase,
    best_run,
    naming_words,
    noun_phrases,
    term_of,
)
from captionlab.subjects.everyday.regions import box_around, codes_of_words, find, widened
from captionlab.train.batches import Batches, Draft, Targets

OVER, AROUND = 0.65, 0.13  # the shares of paint over a thing and around it; the rest is anywhere
KIND_WEIGHT = 8  # how much more often one of `KINDS` is aimed at than another noun
# The painted share of a thing's codes: it is hidden from the first, and plain up to the second.
# Some of those codes lie around the thing, so a box that fits it tightly never covers them all.
HIDDEN, VISIBLE = 0.6, 0.35
RARE_WEIGHT = 2.0  # Most photos show people. Those of animals and vehicles are painted more often.
MOSTLY_PAINTED = 0.45  # of a photo; past this, a phrase stays only if its thing is plainly there
SETTINGS = frozenset({"on", "in", "at", "near", "over", "through", "across", "along", "down"})
TRIES = 3  # Some paint leaves nothing of a caption to say.


class PaintedTargets(Targets):
    """Paints on a share `masking.paint` of the photos, and on more of some."""

    def __init__(self, batches: Batches) -> None:
        self.share, self.grid = batches.recipe.masking.paint, batches.grid
        self.spelling = batches.captioner.vocabulary.tokens
        firsts = [self._words(tokens) for tokens in batches.tokens[batches.starts[:-1]]]
        self.naming = naming_words(firsts)
        said = [set(map(term_of, words)) - OPENERS for words in firsts]
        vectors = batches.captioner.encoder.tokenizer.vectors.float().cpu().numpy()
        self.codes_of = codes_of_words(batches.records[:]["codes"].astype(np.int32), said, vectors)

    def revise(self, draft: Draft) -> None:
        for row, random in enumerate(draft.streams):
            kinds = set(map(term_of, self._words(draft.tokens[row, 0]))) & KINDS.keys()
            is_rare = bool(kinds) and "person" not in kinds
            if random.random() < self.share * (RARE_WEIGHT if is_rare else 1):
                self._paint_row(draft, row, random)

    def _paint_row(self, draft: Draft, row: int, random: np.random.Generator) -> None:
        """All the row's targets become its first caption, or what the paint leaves of that."""
        tokens, codes = draft.tokens[row, 0], draft.codes[row].reshape(self.grid, self.grid)
        words = self._words(tokens)
        phrases = noun_phrases(words, self.naming)
        regions = [self._region(phrase.noun, codes) for phrase in phrases]
        for _ in range(TRIES):
            paint = draw_paint(phrases, regions, self.grid, random)
            if left := what_is_left(words, phrases, regions, paint):
                target = np.pad(tokens[left], (0, len(tokens) - len(tokens[left])))
                draft.paint[row], draft.tokens[row] = paint.ravel(), target
                draft.word_shares[row] = 0
                draft.word_shares[row, target[target != PAD]] = 1
                if draft.choices is not None:
                    draft.choices[row] = target
                return

    def _region(self, noun: str, codes: np.ndarray) -> np.ndarray:
        own_codes = self.codes_of.get(noun)
        return np.zeros_like(codes, bool) if own_codes is None else find(own_codes, codes)

    def _words(self, tokens: np.ndarray) -> list[str]:
        return [self.spelling[token] for token in tokens.tolist() if token != PAD]


def draw_paint(
    phrases: Sequence[NounPhrase],
    regions: Sequence[np.ndarray],
    grid: int,
    random: np.random.Generator,
) -> np.ndarray:
    """(grid, grid) bool, as a person paints: over a thing, around it, or anywhere."""
    is_kind = np.array([phrase.noun in KINDS for phrase in phrases], bool)
    weights = np.where(is_kind, KIND_WEIGHT, 1) * [region.any() for region in regions]
    aim = random.random()
    if weights.any() and aim < OVER + AROUND:
        thing = regions[random.choice(len(regions), p=weights / weights.sum())]
        cover = box_around(thing) if random.random() < 0.6 else ndimage.binary_fill_holes(thing)
        fit = random.random()
        if fit < 0.35:
            cover = widened(cover)
        elif fit > 0.65 and aim < OVER:
            cover = _without_some_sides(cover, random)
        return np.asarray(cover if aim < OVER else ~cover)
    paint = np.zeros((grid, grid), bool)
    height, width = random.integers(1, grid + 1, 2)
    top, left = random.integers(0, (grid - height + 1, grid - width + 1))
    paint[top : top + height, left : left + width] = True
    if random.random() < 0.5:  # Paint that goes past the things on purpose.
        for region in np.array(regions)[is_kind]:
            paint &= ~box_around(region)
    return paint


def _without_some_sides(cover: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Paint that stops a code short on some sides, and so leaves traces of the thing."""
    reach = np.zeros((3, 3), bool)
    reach[1, 1] = True
    reach[[0, 1, 1, 2], [1, 0, 2, 1]] = random.random(4) < 0.5
    return np.asarray(ndimage.binary_erosion(cover, reach, border_value=1))


def what_is_left(
    words: Sequence[str],
    phrases: Sequence[NounPhrase],
    regions: Sequence[np.ndarray],
    paint: np.ndarray,
) -> slice | None:
    """The stretch of a caption that is still true under the paint. None if there is no telling."""
    if any(p.noun in KINDS and not r.any() for p, r in zip(phrases, regions, strict=True)):
        return None  # The paint may or may not cover a thing that was not found.
    covered = [paint[region].mean() if region.any() else np.nan for region in regions]
    gone = {phrase.noun for phrase, share in zip(phrases, covered, strict=True) if share >= HIDDEN}
    if any(p.noun in KINDS and VISIBLE < c < HIDDEN for p, c in zip(phrases, covered, strict=True)):
        return None
    if paint.mean() < MOSTLY_PAINTED:
        if not gone:
            return slice(0, len(words))
        # A place that was not found, such as "the background", is still there beside the paint.
        for index, phrase in enumerate(phrases):
            if np.isnan(covered[index]) and phrase.start and words[phrase.start - 1] in SETTINGS:
                covered[index] = 0
    # Without its train there is no "train station", and without its man no "his dog".
    barred = gone | {UNKNOWN_TOKEN} | (OWNERS | CLOTHES if gone & KINDS.keys() else set())
    kept = [
        share < HIDDEN and barred.isdisjoint(map(term_of, words[phrase.start : phrase.stop]))
        for phrase, share in zip(phrases, covered, strict=True)
    ]
    return best_run(words, phrases, kept)
