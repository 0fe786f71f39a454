"""A new image mask, measured against the thesis's scattered one.

python examples/image_mask.py DATASET
"""

import sys

import torch
from torch import Tensor

import captionlab


def from_the_top(codes: Tensor, rate: float, uniform: Tensor) -> Tensor:
    """The top of the photo is masked first."""
    positions = torch.arange(codes.shape[1], device=codes.device)  # row by row
    return (positions < rate * len(positions)).expand_as(codes)  # (B, N) bool


captionlab.register("mask", "from-the-top", from_the_top)

if __name__ == "__main__":
    masks = ["from-the-top", "scattered"]
    scores = captionlab.sweep(
        "mc-diffusion", sys.argv[1], limit=60, mask=masks, mask_rate=0.5, gamma=3, samples=1
    )
    print(scores[["name", "mask", "facts", "right", "bleu4"]])
    print(captionlab.compare(scores.iloc[0], scores.iloc[1]).loc[["facts", "right"]])
