"""A VQGAN with seeded weights, saved as the published one is."""

import argparse
import collections
from pathlib import PurePosixPath

import numpy as np
import torch
from torch import nn

PUBLISHED = {"ch": 128, "ch_mult": (1, 1, 2, 4), "num_res_blocks": 2, "z_channels": 256}
NARROW = {"ch": 32, "ch_mult": (1, 1, 1, 2), "num_res_blocks": 1, "z_channels": 16}


class ModelCheckpoint:
    """Lightning keys its callbacks' state by their class, which the safe loader does not know."""


class AttributeDict(dict):
    """Lightning's holder of hyperparameters."""


def seeded_modules(shape=NARROW):
    """taming-transformers' own encoder and decoder, under the published names."""
    from taming.modules.diffusionmodules.model import Decoder, Encoder

    width = shape["z_channels"]
    shape = shape | {"attn_resolutions": [32], "resolution": 256, "in_channels": 3, "out_ch": 3}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        quantize = {"proj": nn.Conv2d(width, 8192, 1), "embed": nn.Embedding(8192, width)}
        modules = {
            "encoder": Encoder(**shape, double_z=False),
            "decoder": Decoder(**shape),
            "quant_conv": nn.Conv2d(width, width, 1),
            "post_quant_conv": nn.Conv2d(width, width, 1),
            "quantize": nn.ModuleDict(quantize),
        }
    return nn.ModuleDict(modules).half().float().eval()


def write_seeded_vqgan(folder, shape=NARROW):
    """Write a checkpoint and a table of 2,886 codes; return their paths as strings."""
    state = seeded_modules(shape).state_dict()
    state["loss.discriminator.main.0.weight"] = torch.ones(4, 3, 4, 4)
    callback = ModelCheckpoint()
    callback.state = {"dirpath": PurePosixPath("logs"), "best": np.float64(0.5), "k": np.arange(3)}
    checkpoint = {
        "epoch": 3,
        "pytorch-lightning_version": "1.0.8",
        "state_dict": state,
        "callbacks": {ModelCheckpoint: {"best_model_score": torch.tensor(0.5)}, "live": callback},
        "hyper_parameters": AttributeDict(options=argparse.Namespace(lr=4.5e-6)),
        "optimizer_states": [{"state": collections.defaultdict(dict, {0: {"step": 1}})}],
    }
    table = torch.zeros(8192, dtype=torch.int64)
    used = torch.randperm(8192, generator=torch.Generator().manual_seed(0))[:2886]
    table[used] = torch.arange(1, 2887)
    weights_path, table_path = folder / "last.ckpt", folder / "taming_vqvae_2887.pt"
    torch.save(checkpoint, weights_path)
    torch.save(table, table_path)
    return str(weights_path), str(table_path)
