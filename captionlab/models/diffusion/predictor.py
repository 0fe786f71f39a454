"""The guided prediction of x_0. The network runs again only for a caption that has changed."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from captionlab.models.code_reader import Picture
from captionlab.models.diffusion.denoiser import Denoiser
from captionlab.models.guidance import RULES, branch_weights, guide, painted, truncate
from captionlab.models.masks import image_mask, mask_varies
from captionlab.models.settings import STYLES, Settings


class Predictor:
    """After `update`, the attributes hold each row's newest prediction."""

    def __init__(self, denoiser: Denoiser, codes: Tensor, settings: Settings, bias: Tensor) -> None:
        self.denoiser, self.codes, self.settings, self.bias = denoiser, codes, settings, bias
        self.needs_full, self.needs_masked = (weight != 0 for weight in branch_weights(settings))
        self.painted = painted(codes, settings)
        self.layout = denoiser.read.layout(codes, self.painted)
        picture = denoiser.read(codes, self.painted, self.layout)
        # The branches are the two halves of one batch, so running both for all rows copies nothing.
        self._both = Picture(*(torch.stack([part, part]) for part in picture))
        self.full, self.masked = (Picture(*(part[i] for part in self._both)) for i in range(2))
        self.image_mask = self.painted.clone()  # (B, N): what `masked` lacks
        self._draw_mask = image_mask(settings)
        self._mask_varies, self._has_masked = mask_varies(settings), False
        self._of_all: Callable[[Tensor, Tensor], Tensor] | None = None  # bound to every row's codes
        self._salience = cache(lambda: denoiser.read.salience(codes, self.painted))
        shape = (len(codes), *bias.shape)
        self.logits = bias.new_empty(2, *shape)  # of the full branch and of the masked one
        self.guided = bias.new_empty(shape)  # (B, L, K) probabilities, before truncation
        self.unguided = bias.new_empty(shape)  # those of the full branch
        self.kept = bias.new_empty(shape)  # after truncation
        self.cumulative = bias.new_empty(shape)  # `kept`, summed for drawing
        self.passes = codes.new_zeros(len(codes))
        # Σ (1 − p) over the tokens written since a row's prediction, where p is what it gave each.
        self.surprise = bias.new_zeros(len(codes))

    def update(self, rows: Tensor, tokens: Tensor, t: float, uniform: Tensor) -> bool:
        """Run the network for the (R,) `rows` of (B, L) `tokens`; whether any prediction is new.

        `uniform` is (B, N), for the image mask.
        """
        at: Tensor | slice = rows if len(rows) < len(tokens) else slice(None)  # A slice is a view.
        if len(rows):
            if self._mask_varies or not self._has_masked:
                self._mask(at, uniform[at])
            logits = self._logits(at, tokens[at], t) + self.bias
            self.logits[:, at] = logits
            self.unguided[at] = logits[0].softmax(-1)
            self.passes[at] += 1
            self.surprise[at] = 0
        if RULES[self.settings.guidance].timed:
            at = slice(None)
        elif not len(rows):
            return False
        full, masked = self.logits[:, at]
        # The bias is added again, so that no rule can bring a banned word back.
        guided = (guide(full, masked, self.settings, t) + self.bias).softmax(-1)
        kept = truncate(guided, self.settings.top_p)
        self.guided[at], self.kept[at], self.cumulative[at] = guided, kept, kept.cumsum(-1)
        return True

    def branches(self) -> Tensor:
        """(2, B, L, K): each branch's probabilities, among the words that truncation kept."""
        return self.logits.masked_fill(self.kept == 0, -torch.inf).softmax(-1)

    def chance(self, tokens: Tensor) -> Tensor:
        """(B, L): the guided probability of (B, L) tokens. That of [MASK] is 0."""
        return _of_tokens(self.guided, tokens)

    def belief(self, tokens: Tensor) -> Tensor:
        """`chance` without guidance, which says how well each token fits the rest."""
        return _of_tokens(self.unguided, tokens)

    def outdated(self, before: Tensor, after: Tensor) -> Tensor:
        """The rows to predict anew: those whose `surprise` has passed the tolerance.

        Learning of an event whose chance was 1 − ε moves any other's chance by at most ε.
        """
        changed = after != before
        if not self.settings.tolerance:
            return changed.any(-1).nonzero()[:, 0]
        self.surprise += ((1 - self.chance(after)) * changed).sum(-1)
        return (self.surprise > self.settings.tolerance).nonzero()[:, 0]

    def _mask(self, at: Tensor | slice, uniform: Tensor) -> None:
        """Draw these rows' image masks, and read the codes again if any differs from the last."""
        drawn = self._draw_mask(self.codes[at], uniform, lambda: self._salience()[at])
        hidden = self.painted[at] | drawn
        if self.needs_masked and not torch.equal(hidden, self.image_mask[at]):
            picture = self.denoiser.read(self.codes[at], hidden, self.layout.rows(at))
            for kept, part in zip(self.masked, picture, strict=True):
                kept[at] = part
            self._of_all = None
        self.image_mask[at], self._has_masked = hidden, True

    def _logits(self, at: Tensor | slice, xt: Tensor, t: float) -> Tensor:
        """(2 or 1, R, L, K): both branches in one batch, or the only one whose weight is not 0."""
        wanted = slice(1 - self.needs_full, 1 + self.needs_masked)
        xt = xt.repeat(count := self.needs_full + self.needs_masked, 1)[:, None]
        if not (network := self._of_all if isinstance(at, slice) else None):
            picture = Picture(*(part[wanted, at].flatten(0, 1) for part in self._both))
            style = xt.new_full(xt.shape[:2], STYLES.index(self.settings.style))
            network = _bound(self.denoiser, style, picture)
            self._of_all = network if isinstance(at, slice) else self._of_all
        logits = network(xt, self.bias.new_full(xt.shape[:2], t))
        return logits.view(count, -1, *self.bias.shape)


def _bound(
    denoiser: Denoiser, style: Tensor, picture: Picture
) -> Callable[[Tensor, Tensor], Tensor]:
    """`Denoiser.bind`. A denoiser with a `forward` of its own is called as it is."""
    if getattr(type(denoiser), "forward", None) is Denoiser.forward:
        return denoiser.bind(style, picture)
    return lambda xt, t: denoiser(xt, t, style, picture)


def _of_tokens(probabilities: Tensor, tokens: Tensor) -> Tensor:
    size = probabilities.shape[-1]
    return probabilities.gather(-1, tokens.clamp(max=size - 1)[..., None])[..., 0] * (tokens < size)
