"""Small seeded models, and a recipe that trains in moments."""

import torch

from captionlab.data.text import WordVocabulary
from captionlab.models.diffusion.denoiser import DiffusionConfig
from captionlab.models.diffusion.network import DiffusionNetwork

# Overrides of `smoke` for the drawn shapes of `made_up`.
QUICK = [
    *("data.birds=false", "data.min_count=1", "data.captions=2"),
    *("model.width=16", "model.blocks=1", "model.length=10"),
    *("train.steps=12", "train.batch_size=4", "train.warmup=2", "train.precision=fp32"),
    *("train.save_every=3", "train.validate_every=6", "train.log_every=1"),
]


def tiny_network(words=("red", "blue", "bird"), length=2, **config):
    """An untrained denoiser over 2×2 maps of 8 codes, whose words depend strongly on the codes."""
    torch.manual_seed(0)
    config = DiffusionConfig(length=length, width=16, blocks=1, heads=2, **config)
    network = DiffusionNetwork(config, WordVocabulary(words), torch.randn(8, 5), 2)
    network.eval().requires_grad_(False)
    network.denoiser.read.summarise[-1].weight.mul_(6)
    network.denoiser.text.tokens.mul_(0.6)
    return network
