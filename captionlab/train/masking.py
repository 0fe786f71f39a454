"""Algorithm 1's masked condition: which codes a training photo loses."""

import math
from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor

from captionlab.models.masks import apply_mask
from captionlab.models.noise import Noise
from captionlab.train.recipe import Masking


def draw_masks(
    noise: Noise, grid: int, config: Masking, codes: Tensor, salience: Callable[[Tensor], Tensor]
) -> Tensor:
    """(B, grid²) bool: nothing, an entry of `MASKS`, a rectangle, all but one, or everything.

    `salience` gives the network's weights for some rows of `codes`.
    """
    null, masked, rate, kind, inverted, shape, left, top = noise.uniform(8, 1).unbind(1)
    rate = config.min_rate + rate * (config.max_rate - config.min_rate)
    uniform = noise.uniform(grid * grid)
    hidden = uniform < rate

    # `kind` picks rectangles from 0 upwards, and the recipe's named masks from 1 downwards.
    edge = 1.0
    for name, share in config.masks.items():
        chosen = (kind < edge) & (kind >= edge - share) & (masked < config.share)
        rows = chosen.nonzero()[:, 0]
        weights = cache(partial(salience, rows))  # One pass serves all the rows, if any asks.
        for turn, (row, own_rate) in enumerate(
            zip(rows.tolist(), rate[rows, 0].tolist(), strict=True)
        ):
            one, own_weights = slice(row, row + 1), partial(_row_of, weights, turn)
            hidden[one] = apply_mask(name, codes[one], own_rate, uniform[one], own_weights)
        edge -= share

    outside = inverted < 0.5
    area = torch.where(outside, 1 - rate, rate)
    width = area ** (0.25 + 0.5 * shape)
    height = area / width.clamp(min=1e-6)
    centres = (torch.arange(grid, device=rate.device) + 0.5) / grid
    x, y = centres.repeat(grid) - left * (1 - width), centres.repeat_interleave(grid)
    y = y - top * (1 - height)
    rectangle = (x >= 0) & (x < width) & (y >= 0) & (y < height)

    hidden = torch.where(kind < config.blocks, rectangle ^ outside, hidden)
    return (hidden & (masked < config.share)) | (null < config.null)


def draw_seen(noise: Noise, grid: int, config: Masking) -> Tensor | None:
    """(B, n): a random share `config.seen` of the positions, or None for all of them."""
    if config.seen == 1:
        return None
    return noise.uniform(grid * grid).topk(math.ceil(config.seen * grid * grid)).indices


def _row_of(compute: Callable[[], Tensor], row: int) -> Tensor:
    return compute()[row : row + 1]
