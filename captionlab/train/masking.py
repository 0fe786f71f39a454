"""Algorithm 1's masked condition: which codes a training photo loses."""

import torch
from torch import Tensor

from captionlab.models.noise import Noise
from captionlab.train.recipe import Masking


def draw_masks(noise: Noise, grid: int, config: Masking) -> Tensor:
    """(B, grid²) bool: nothing, scattered codes, a rectangle, all but one, or everything."""
    null, masked, rate, block, inverted, shape, left, top = noise.uniform(8, 1).unbind(1)
    rate = config.min_rate + rate * (config.max_rate - config.min_rate)
    scattered = noise.uniform(grid * grid) < rate

    outside = inverted < 0.5
    area = torch.where(outside, 1 - rate, rate)
    width = area ** (0.25 + 0.5 * shape)
    height = area / width.clamp(min=1e-6)
    centres = (torch.arange(grid, device=rate.device) + 0.5) / grid
    x, y = centres.repeat(grid) - left * (1 - width), centres.repeat_interleave(grid)
    y = y - top * (1 - height)
    rectangle = (x >= 0) & (x < width) & (y >= 0) & (y < height)

    hidden = torch.where(block < config.blocks, rectangle ^ outside, scattered)
    return (hidden & (masked < config.share)) | (null < config.null)
