"""The metrics that need only text: no Java, no model and no photo."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from sys import intern

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.rouge.rouge import Rouge, my_lcs

from captionlab.data.dataset import Dataset, Sample
from captionlab.data.text import is_unspaced, spaced
from captionlab.evaluation.metrics.cider import Cider
from captionlab.evaluation.metrics.flaws import flaws_of, repeats
from captionlab.evaluation.metrics.ptb import tokenize
from captionlab.evaluation.metrics.statistic import Statistic, mean
from captionlab.evaluation.metrics.subjects import own_metrics, subject_scored
from captionlab.subject import Subject

MOST_COOKED = 5000  # photos
OPENING_WORDS = 6


class Others(list[list[str]]):
    """Each photo's references, less the one that stands for a person."""


class References:
    """The references of some photos, prepared once for any number of sets of captions.

    CIDEr weighs words by their rarity among these photos, or among those of a `corpus`.
    The `subject`, which is that of the dataset or the texts unless it is given,
    adds its own metrics. Those may need the photos' `samples` and `dataset`.
    """

    def __init__(
        self,
        texts: Sequence[Sequence[str]],
        corpus: "References | None" = None,
        subject: Subject | None = None,
        samples: Sequence[Sample] = (),
        dataset: Dataset | None = None,
    ) -> None:
        if not texts or not all(texts):
            raise ValueError("Every photo needs a reference.")
        self.texts = texts
        self.by_character: bool = (
            corpus.by_character if corpus else is_unspaced(t for group in texts for t in group)
        )
        self.tokens = [[list(map(intern, self.split(text))) for text in group] for group in texts]
        self.sentences = [[" ".join(tokens) for tokens in group] for group in self.tokens]
        self._corpus = corpus
        self._samples, self._dataset = samples, dataset
        self.subject = subject or subject_scored(texts, dataset)
        self._subjects_own = own_metrics(self.subject, texts, samples, dataset)

    def __len__(self) -> int:
        return len(self.texts)

    def split(self, caption: str) -> list[str]:
        """Its tokens. Where the references have no spaces between words, each character is one."""
        return tokenize(spaced(caption) if self.by_character else caption)

    @property
    def has_cider(self) -> bool:
        """Among the references of a single photo, no word is rare."""
        return len(self._corpus or self) > 1

    @cached_property
    def cider(self) -> Cider:
        return self._corpus.cider if self._corpus else Cider(self.tokens)

    def person(self) -> tuple[list[int], list[str], "References"]:
        """The photos that have several references, one reference of each, and the others."""
        said, left = hold_out_person(self.texts)
        samples = [self._samples[index] for index in said] if self._samples else ()
        others = Others(left[index] for index in said)
        held = References(others, None, self.subject, samples, self._dataset)
        return list(said), list(said.values()), held

    @cached_property
    def _cooked(self) -> list[object]:
        """Empty for a large set, whose counts of n-grams would take gigabytes to keep."""
        return list(map(cook_refs, self.sentences)) if len(self) <= MOST_COOKED else []

    def measure(self, captions: Sequence[str], rouge: bool = True) -> dict[str, Statistic]:
        """Score one caption a photo. Without `rouge` it takes half as long."""
        if len(captions) != len(self):
            raise ValueError(f"{len(captions)} captions for {len(self)} photos.")
        tokens = [self.split(caption) for caption in captions]
        sentences = [" ".join(words) for words in tokens]
        found = self._bleu(sentences)
        if rouge:
            found["rouge_l"] = mean(list(map(_rouge_l, tokens, self.tokens)))
        if self.has_cider and self._corpus:
            groups = zip(tokens, self.tokens, strict=True)
            found["cider"] = mean([100 * self.cider.against([t], g)[0] for t, g in groups])
        elif self.has_cider:
            found["cider"] = mean(100 * self.cider.scores(tokens))
        copies, openings = Counter(sentences), [tuple(words[:OPENING_WORDS]) for words in tokens]
        ((commonest, _),) = Counter(openings).most_common(1)
        # A subject may know better what counts as the same opening.
        own = {"opening": mean([o == commonest for o in openings])} | self._subjects_own(captions)
        return (
            own
            | found
            | {
                # Shares, since a bootstrap's own repeats of a photo must not count as repeats.
                "distinct": mean([1 / copies[sentence] for sentence in sentences]),
                "length": mean([len(words) for words in tokens]),
                "flawed": mean([bool(flaws_of(caption)) for caption in captions]),
                "repeats": mean([repeats(caption) for caption in captions]),
            }
        )

    def _bleu(self, sentences: Sequence[str]) -> dict[str, Statistic]:
        pairs = zip(sentences, self._cooked or map(cook_refs, self.sentences), strict=True)
        counts = [cook_test(sentence, cooked, "closest") for sentence, cooked in pairs]
        rows = np.array([[*c["correct"], *c["guess"], c["testlen"], c["reflen"]] for c in counts])
        return {f"bleu{n}": Statistic(rows, partial(_corpus_bleu, n)) for n in range(1, 5)}


def hold_out_person(texts: Sequence[Sequence[str]]) -> tuple[dict[int, str], Others]:
    """One fixed reference of each photo that has several, by photo, and what each has left."""
    rng = np.random.default_rng(0)
    left = Others(list(group) for group in texts)
    return {i: g.pop(rng.integers(len(g))) for i, g in enumerate(left) if len(g) > 1}, left


def without_person(texts: Sequence[Sequence[str]]) -> Others:
    """The references that the person is scored against, whether or not `texts` are those."""
    return texts if isinstance(texts, Others) else hold_out_person(texts)[1]


def quick_scores(
    captions: Sequence[str], references: Sequence[Sequence[str]], subject: Subject | None = None
) -> dict[str, float]:
    """Plain numbers, without the slower ROUGE-L. BLEU and CIDEr are ×100; shares are 0 to 1."""
    found = References(references, subject=subject).measure(captions, rouge=False)
    return {name: statistic.value for name, statistic in found.items()}


def _rouge_l(caption: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """pycocoevalcap's score. Dropping the words that a pair does not share makes it far faster."""
    precision = recall = 0.0
    for reference in references:
        if shared := set(caption).intersection(reference):
            common = my_lcs(*([w for w in side if w in shared] for side in (caption, reference)))
            precision = max(precision, common / len(caption))
            recall = max(recall, common / len(reference))
    weight = Rouge().beta ** 2
    return 100 * (1 + weight) * precision * recall / (recall + weight * precision or 1)


def _corpus_bleu(order: int, sums: np.ndarray) -> np.ndarray:
    """pycocoevalcap's last step, with its smoothing, for many resamples at once."""
    precisions = (sums[..., :order] + 1e-15) / (sums[..., 4 : 4 + order] + 1e-9)
    ratio = (sums[..., 8] + 1e-15) / (sums[..., 9] + 1e-9)
    return 100 * precisions.prod(-1) ** (1 / order) * np.exp(np.minimum(1 - 1 / ratio, 0))
