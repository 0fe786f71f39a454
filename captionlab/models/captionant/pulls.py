"""Two losses that the slides lack. They draw an output to true phrases and to whole sentences."""

import torch
import torch.nn.functional as F
from torch import Tensor

from captionlab.data.text import PAD
from captionlab.hardware import off_mps

WINDOW = 6  # words in a phrase of `nearest_phrases`
ORDER = 4  # words in a phrase of `KnownPhrases`
LIKELIEST = 4  # the words a position that `KnownPhrases.loss` sums over
UNKNOWN_PHRASE = 1e-3  # the factor on a sentence's chance for each phrase that is not known


def nearest_phrases(
    logits: Tensor, choices: Tensor, anchors: Tensor | None = None, anchor_bonus: float = 0.0
) -> Tensor:
    """The cross-entropy of each `WINDOW` words of an output with the likeliest phrase of its photo.

    `logits` are (B, C, L, V), and `choices` the (B, M, L) targets of the same photos. A phrase may
    come from any place in a target, but only an opening can open. In the search alone, a word gains
    `anchor_bonus` nats where it equals that of the output's (B, C, L) anchor.

    Without anchors the one phrase is the whole caption. Otherwise the targets' runs of padding
    would match anywhere, and the captions would shrink to one word.
    """
    log_p = logits.float().log_softmax(-1)
    photos, each, length, _ = log_p.shape
    size = length if anchors is None else min(WINDOW, length)
    places = length - size + 1
    with torch.no_grad():
        ids = choices.flatten(1)[:, None, None].expand(-1, each, length, -1)
        fits = log_p.gather(-1, ids)
        if anchors is not None:
            fits += anchor_bonus * (anchors[..., None] == ids)
        fits = fits.unflatten(-1, (-1, length))  # (B, C, L, M, L)
        scores = fits[:, :, :places, :, :places].clone()
        for shift in range(1, size):
            scores += fits[:, :, shift : shift + places, :, shift : shift + places]
        scores[:, :, 0, :, 1:] = scores[:, :, 1:, :, 0] = -torch.inf
        best = scores.flatten(-2).max(-1).indices  # (B, C, places)
        phrases = choices.unfold(2, size, 1).flatten(1, 2)  # (B, M·places, size)
        wanted = phrases[torch.arange(photos, device=best.device)[:, None, None], best]
    picked = [
        log_p[:, :, shift : shift + places].gather(-1, wanted[..., shift, None])
        for shift in range(size)
    ]
    return -torch.stack(picked).mean()


class KnownPhrases:
    """The runs of `ORDER` words in (rows, L) targets. The start and the end count as words.

    With many targets, a phrase that only one of them has is most likely a slip, and is left out.
    """

    def __init__(self, targets: Tensor, vocabulary_size: int) -> None:
        self.size = vocabulary_size
        keys, counts = self._keys(targets[..., None]).unique(return_counts=True)
        common = counts > (len(targets) > 1000)
        self.keys, self.counts = keys[common], counts[common]

    def rarest(self, captions: Tensor) -> Tensor:
        """(rows,): how often the targets have each (rows, L) caption's rarest phrase."""
        return self._count(captions[..., None]).flatten(1).amin(1)

    def loss(self, logits: Tensor) -> Tensor:
        """−log P(words drawn independently from (rows, L, V) logits make only known phrases) / L.

        It is 0 only for an output that commits to one sentence, or to words that are all at home in
        the same place, such as colours. The sum over sentences is the forward algorithm.
        """
        count = min(LIKELIEST, logits.shape[-1])
        chances, words = logits.float().softmax(-1).topk(count)
        factors = torch.where(self._count(words) > 0, 1.0, UNKNOWN_PHRASE)
        # Each padding word stands `count` times, so each copy has that share of the chance.
        chances = F.pad(chances, (0, 0, 0, 1), value=1 / count)
        mass = chances.new_full((len(chances), count ** (ORDER - 1)), count ** (1.0 - ORDER))
        totals = []
        for chance, factor in zip(chances.unbind(1), factors.unbind(1), strict=True):
            longer = mass[..., None] * factor.unflatten(1, (-1, count)) * chance[:, None]
            mass = longer.view(len(mass), count, -1).sum(1)  # The oldest word is summed out.
            totals.append(mass.sum(1, keepdim=True))
            mass = mass / totals[-1]
        return -torch.cat(totals, 1).log().sum(1).mean() / logits.shape[1]

    def _count(self, words: Tensor) -> Tensor:
        keys = self._keys(off_mps(words))
        known, counts = self.keys.to(keys.device), self.counts.to(keys.device)
        at = torch.searchsorted(known, keys).clamp(max=len(known) - 1)
        return (counts[at] * (known[at] == keys)).to(words.device)

    def _keys(self, words: Tensor) -> Tensor:
        """(rows, L + 1, k^ORDER): a number for each phrase of (rows, L, k) candidate words."""
        padded = F.pad(words.long(), (0, 0, ORDER - 1, 1), value=PAD)
        places = words.shape[1] + 1
        keys = padded[:, :places]
        for shift in range(1, ORDER):
            keys = (keys[..., None] * self.size + padded[:, shift : shift + places, None]).flatten(
                2
            )
        return keys
