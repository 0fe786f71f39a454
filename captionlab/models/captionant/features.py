"""The pooled image features that condition the generator and the discriminator."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captionlab.models.captionant.config import MOST_STYLES, CaptionAntConfig
from captionlab.models.code_reader import Dropout, build_reader, dropper, no_dropout
from captionlab.models.network import Batch
from captionlab.models.noise import Noise

REGIONS = 4  # a side
STYLE_SCALE = 3.0  # of the one-hot style, which stands beside many features of unit variance


class ImageFeatures(nn.Module):
    """One or two views of a code map: pooled by attention, and averaged by region.

    The slides take frozen features from elsewhere. These learn to name the references' words,
    and are frozen before the GAN starts.
    """

    def __init__(
        self, config: CaptionAntConfig, words: int, code_vectors: Tensor, grid: int
    ) -> None:
        super().__init__()
        self.config, self.grid, size = config, grid, config.feature_size
        self.reader = build_reader(config, code_vectors, grid, size, words)
        self.regions = None
        if config.feature_ensemble:
            inputs = REGIONS**2 * code_vectors.shape[1]
            self.regions = nn.Sequential(nn.Linear(inputs, size), nn.GELU(), nn.Linear(size, size))

    def forward(self, codes: Tensor, paint: Tensor, style: Tensor) -> Tensor:
        """(B, views, `view_size`), from (B, N) codes and paint, and (B,) styles."""
        summary = self.reader.summary(codes, paint)
        return self._standardised([summary, *self._by_region(codes, paint, no_dropout)], style)

    def of_batch(self, batch: Batch) -> Tensor:
        """`forward` in training. A photo's captions all count as of the style of its first."""
        return self._standardised(self._read_batch(batch, no_dropout)[0], batch.style[:, 0])

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        """The sum of the views' losses, and of any that the reader has itself."""
        views, own = self._read_batch(batch, dropper(noise, self.config.dropout))
        return torch.stack([*self.view_losses(views, batch), *own.values()]).sum()

    def view_losses(self, views: list[Tensor], batch: Batch) -> list[Tensor]:
        """What each of the (B, `feature_size`) views is asked to tell."""
        return [self.reader.word_loss(view, batch.word_shares) for view in views]

    def _read_batch(self, batch: Batch, drop: Dropout) -> tuple[list[Tensor], dict[str, Tensor]]:
        condition, own = self.reader.read_batch(batch, drop)
        return [condition.summary, *self._by_region(batch.codes, batch.hidden, drop)], own

    def _by_region(self, codes: Tensor, hidden: Tensor, drop: Dropout) -> list[Tensor]:
        """The second view, if there is one."""
        if self.regions is None:
            return []
        vectors = F.embedding(codes, self.reader.vectors).masked_fill(hidden[..., None], 0)
        square = vectors.unflatten(1, (self.grid, self.grid)).permute(0, 3, 1, 2)
        return [self.regions(drop(F.adaptive_avg_pool2d(square, REGIONS).flatten(1)))]

    def _standardised(self, views: list[Tensor], style: Tensor) -> Tensor:
        features = F.layer_norm(torch.stack(views, 1), views[0].shape[-1:])
        if not self.config.styled:
            return features
        flags = STYLE_SCALE * F.one_hot(style, MOST_STYLES).to(features.dtype)
        return torch.cat([features, flags[:, None].expand(-1, len(views), -1)], -1)
