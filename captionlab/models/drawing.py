"""From scores to a word: holding back repeats and doubtful words, truncation, and the draw."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from captionlab.data.colours import COLOURS
from captionlab.data.text import UNKNOWN, Vocabulary
from captionlab.errors import UserError
from captionlab.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor

    from captionlab.models.code_reader import CodeReader

# What a word's logit loses for each place where the word already stands. Close by means within two
# places, as in "cups and cups". A colour may return further on: "a black hat and black shoes".
CLOSE_BY, ELSEWHERE = 6.0, 2.0
# A sentence needs these several times, so they are held back only right beside themselves.
SMALL_WORDS = (
    *("a", "an", "the", "this", "that", "its", "it's", "it", "his", "her", "their"),
    *(",", "and", "or", "but", "while", "as", "is", "are", "has", "have"),
    *("of", "with", "at", "from", "to", "for", "on", "in", "by"),
)
# A word is not doubted if the reader expects it in this share of people's captions of the photo.
EXPECTED = 0.05


class RepeatPenalty(NamedTuple):
    """What `hold_repeats="on"` takes from the logits of the words that a caption already has."""

    by_distance: Tensor  # (V + 1, 4): for each token at a distance of 0, 1, 2, and 3 or more

    @classmethod
    def of(cls, setting: str, vocabulary: Vocabulary, device: torch.device) -> RepeatPenalty | None:
        """The penalty for this value of `hold_repeats`, if there is one."""
        if setting != "on":
            return None
        table = torch.tensor([0, CLOSE_BY, CLOSE_BY, ELSEWHERE]).repeat(len(vocabulary) + 1, 1)
        table[[vocabulary.pieces(word)[0] for word in (*COLOURS, "gray")], 3] = 0
        table[[vocabulary.pieces(word)[0] for word in SMALL_WORDS], 2:] = 0
        table[: UNKNOWN + 1] = table[vocabulary.mask_id] = 0
        return cls(table.to(device))

    def anywhere(self, tokens: Tensor) -> Tensor:
        """(..., L, V): the penalty at each position of (..., L) captions, from all the others."""
        positions = torch.arange(tokens.shape[-1], device=tokens.device)
        return self._summed(tokens, (positions[:, None] - positions).abs())

    def following(self, tokens: Tensor, count: int) -> Tensor:
        """(..., count, V): that of the word after each of the last `count` of (..., L) tokens."""
        positions = torch.arange(tokens.shape[-1], device=tokens.device)
        return self._summed(tokens, (positions[-count:, None] + 1 - positions).clamp(min=0))

    def _summed(self, tokens: Tensor, distances: Tensor) -> Tensor:
        """`distances` is (P, L), from each place that is asked about to each of the tokens."""
        tokens = tokens[..., None, :].expand(*tokens.shape[:-1], *distances.shape)
        each = self.by_distance[tokens, distances.clamp(max=3)]
        total = each.new_zeros(*each.shape[:-1], len(self.by_distance))
        return total.scatter_add_(-1, tokens, each)[..., :-1]


def doubts(grounding: float, reader: CodeReader, summary: Tensor, vocabulary: Vocabulary) -> Tensor:
    """(B, V): what `grounding` takes from each word's logit, given the photos' (B, D) summaries.

    A language model adds what usually goes with the words so far, such as a frisbee beside a dog.
    The reader's guess at which words people use depends on the photo alone, and so corrects that.
    """
    if not grounding:
        return summary.new_zeros(len(summary), len(vocabulary))
    if not reader.has_words:
        raise UserError(
            "This model was trained with model.word_loss = 0, so it cannot tell which words fit "
            "a photo. Set grounding to 0."
        )
    log_shares = torch.nn.functional.logsigmoid(reader.words(summary)[:, : len(vocabulary)])
    judged = summary.new_ones(len(vocabulary))
    judged[[vocabulary.pieces(word)[0] for word in SMALL_WORDS]] = judged[: UNKNOWN + 1] = 0
    return grounding * judged * (math.log(EXPECTED) - log_shares).clamp(min=0)


def truncate(probabilities: Tensor, top_p: float, temperature: float = 1.0) -> Tensor:
    """Raise to the power 1 / `temperature`, and keep the fewest entries that hold `top_p`."""
    if temperature != 1:
        probabilities = sharpen(probabilities, 1 / temperature if temperature else None)
    if top_p >= 1 or not temperature:
        return probabilities
    size = probabilities.shape[-1]
    for count in (6, 48, size):  # Sorting everything is slow, and seldom needed.
        ranked = probabilities.topk(min(count, size)).values
        if (ranked.sum(-1) >= top_p).all():
            break
    return nucleus(probabilities, ranked, top_p)


def sharpen(probabilities: Tensor, power: float | Tensor | None) -> Tensor:
    """Raise to a `power`, and normalise. With none, only the likeliest entry is left."""
    relative = probabilities / probabilities.amax(-1, keepdim=True)
    sharpened = relative.floor() if power is None else relative**power
    return sharpened / sharpened.sum(-1, keepdim=True)


def nucleus(probabilities: Tensor, ranked: Tensor, top_p: float | Tensor) -> Tensor:
    """Keep the fewest entries that hold `top_p`, given enough of the highest in falling order."""
    last = (ranked.cumsum(-1) < top_p).sum(-1, keepdim=True).clamp(max=ranked.shape[-1] - 1)
    kept = probabilities * (probabilities >= ranked.gather(-1, last))
    return kept / kept.sum(-1, keepdim=True)


def among_kept(logits: Tensor, truncated: Tensor) -> Tensor:
    """The probabilities of `logits`, among the entries that truncation kept."""
    return logits.masked_fill(truncated == 0, -torch.inf).softmax(-1)


def draw(weights: Tensor, uniform: Tensor) -> Tensor:
    """(...) ids, drawn in proportion to (..., V) weights by (...) uniform numbers."""
    cumulative = weights.cumsum(-1)
    total = cumulative[..., -1:]
    # Staying below the total keeps rounding from reaching an entry that has no mass.
    target = (uniform[..., None] * total).minimum(total * (1 - 2e-7))
    return torch.searchsorted(cumulative, target.contiguous(), right=True)[..., 0]


def chance_of(tokens: Tensor, probabilities: Tensor) -> Tensor:
    """(...): what (..., V) probabilities give each of (...) tokens. [MASK] gets 0."""
    size = probabilities.shape[-1]
    return probabilities.gather(-1, tokens.clamp(max=size - 1)[..., None])[..., 0] * (tokens < size)
