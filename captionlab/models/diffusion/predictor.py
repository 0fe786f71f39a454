"""The guided prediction of x_0, kept for each caption until one of its tokens changes."""

import torch
from torch import Tensor

from captionlab.models.diffusion.denoiser import Denoiser
from captionlab.models.guidance import branch_weights, painted, truncate
from captionlab.models.layers import Picture
from captionlab.models.settings import STYLES, Settings


class Predictor:
    """After `update`, the attributes hold each row's newest prediction."""

    def __init__(self, denoiser: Denoiser, codes: Tensor, settings: Settings, bias: Tensor) -> None:
        self.denoiser, self.codes, self.settings, self.bias = denoiser, codes, settings, bias
        self.on_full, self.on_masked = branch_weights(settings)
        self.painted = painted(codes, settings)
        self.full: Picture = denoiser.read(codes, self.painted)
        shape = (len(codes), *bias.shape)
        self.guided = bias.new_empty(shape)  # (B, L, K) probabilities, before truncation
        self.cumulative = bias.new_empty(shape)  # after truncation, summed for drawing
        self.image_mask = self.painted.clone()  # (B, N)
        self.passes = codes.new_zeros(len(codes))
        self.foreseen = bias.new_ones(len(codes))  # a floor on its chance of the changes since
        self.branches = bias.new_empty(2, *shape) if settings.mix == "posterior" else None

    def update(self, rows: Tensor, tokens: Tensor, t: float, image_mask: Tensor) -> None:
        """Predict for the (R,) `rows`, from their (R, L) tokens and (R, N) masked condition."""
        hidden = self.painted[rows] | image_mask
        full, masked = self._states(rows, tokens, t, hidden)
        # The head is linear and the weights sum to 1, so mixing states mixes log-probabilities.
        head = self.denoiser.text.logits
        guided = (head(torch.lerp(full, masked, self.on_masked)) + self.bias).softmax(-1)
        kept = truncate(guided, self.settings.top_p)
        self.guided[rows], self.cumulative[rows] = guided, kept.cumsum(-1)
        self.image_mask[rows] = hidden
        self.passes[rows] += 1
        self.foreseen[rows] = 1
        if self.branches is not None:
            both = head(torch.stack([full, masked])).masked_fill(kept == 0, -torch.inf)
            self.branches[:, rows] = both.softmax(-1)

    def chance(self, tokens: Tensor) -> Tensor:
        """(B, L): the guided probability of (B, L) tokens. Those of [MASK] mean nothing."""
        return self.guided.gather(-1, tokens.clamp(max=self.bias.shape[1] - 1)[..., None])[..., 0]

    def outdated(self, before: Tensor, after: Tensor) -> Tensor:
        """The rows to predict anew. An event of chance 1 − ε moves any other's by at most ε."""
        changed = after != before
        if not self.settings.tolerance:
            return changed.any(-1).nonzero()[:, 0]
        self.foreseen -= ((1 - self.chance(after)) * changed).sum(-1)
        return (self.foreseen < 1 - self.settings.tolerance).nonzero()[:, 0]

    def _states(self, rows: Tensor, xt: Tensor, t: float, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The full and the masked branch in one batch. One whose weight is 0 is not run."""
        pictures = []
        if self.on_full:
            pictures.append(Picture(*(part[rows] for part in self.full)))
        if self.on_masked:
            pictures.append(self.denoiser.read(self.codes[rows], hidden))
        picture = Picture(*map(torch.cat, zip(*pictures, strict=True)))
        xt = xt.repeat(len(pictures), 1)[:, None]
        style = xt.new_full(xt.shape[:2], STYLES.index(self.settings.style))
        time = torch.full_like(style, t, dtype=torch.float)
        branches = self.denoiser.states(xt, time, style, picture)[:, 0].chunk(len(pictures))
        return branches[0], branches[-1]
