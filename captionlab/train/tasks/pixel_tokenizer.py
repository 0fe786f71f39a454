"""Trains taming-transformers' encoder and decoder as a VQ-VAE, with no discriminator."""

import copy
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captionlab.data.dataset import Dataset
from captionlab.hardware import build_to_train
from captionlab.models.noise import Noise
from captionlab.train.recipe import Recipe
from captionlab.train.task import Task, Validation
from captionlab.vision.vqgan import SIDE, Vqgan, VqganConfig, VqganTokenizer, square_pixels

CROP = 96
COMMITMENT = 0.05  # on the distance from a latent to its code, beside the pixels' squared error
REVIVAL = 0.01  # on the distance from a code to its nearest latent, which keeps every code in use


class PixelTokenizerTask(Task):
    """Latents and codes have unit length, so that neither can drift away from the other."""

    Config = VqganConfig
    score_help = "The score is the PSNR, in dB, of the photos as their codes redraw them."
    model: Vqgan

    def __init__(self, recipe: Recipe, dataset: Dataset) -> None:
        super().__init__(recipe, dataset)
        self.model = build_to_train(lambda: Vqgan(VqganConfig.parse(recipe.model)))
        self.model.quantize["proj"].requires_grad_(False)  # `_tokenizer` fills it in.
        nn.init.normal_(_codebook(self.model), std=0.1)

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        return {"model": [p for p in self.model.parameters() if p.requires_grad]}

    def losses(self, indices: np.ndarray, noise: Noise, phase: str) -> dict[str, Tensor]:
        # GroupNorm would see other statistics on crops, so only a local model learns from them.
        side = CROP if self.model.config.local else SIDE
        corners = (noise.uniform(2) * (SIDE - side + 1)).long().tolist()
        pixels = torch.stack(
            [
                square_pixels(self.train[index].load())[:, y : y + side, x : x + side]
                for index, (y, x) in zip(indices, corners, strict=True)
            ]
        )
        pixels, codebook = pixels.to(noise.device), F.normalize(_codebook(self.model))
        latents = F.normalize(self.model.latents(pixels).float()).permute(0, 2, 3, 1)
        points = latents.flatten(1, 2)  # (B, N, D)
        with torch.no_grad(), torch.autocast(points.device.type, enabled=False):
            cosines = points @ codebook.T  # (B, N, K)
            codes, nearest_points = cosines.max(2).indices, cosines.max(1).indices
        quantised = F.embedding(codes, codebook).view_as(latents)
        passed = latents + (quantised - latents).detach()  # the straight-through estimator
        anchors = points.detach().take_along_dim(nearest_points[..., None], 1)  # (B, K, D)
        parts = {  # Eq. 3.16, and the revival term
            "pixels": F.mse_loss(self.model.pixels(passed.permute(0, 3, 1, 2)).float(), pixels),
            "codebook": F.mse_loss(quantised, latents.detach()),
            "commitment": COMMITMENT * F.mse_loss(latents, quantised.detach()),
            "revival": REVIVAL * (codebook - anchors).square().mean(),
        }
        return {"loss": torch.stack(list(parts.values())).sum(), **parts}

    def validate(self, model: nn.Module) -> Validation:
        """The mean of the photos' PSNRs, and the codes used and their perplexity."""
        tokenizer, psnrs = _tokenizer(model), []
        counts = torch.zeros(len(tokenizer.vectors))
        for sample in self.val:
            photo = sample.load()
            codes = tokenizer.encode([photo])[0]
            error = F.mse_loss(square_pixels(tokenizer.decode(codes)), square_pixels(photo))
            psnrs.append(10 * np.log10(4 / max(error.item(), 1e-10)))  # Pixels span 2.
            counts += codes.bincount(minlength=len(counts))
        psnr = float(np.mean(psnrs))
        perplexity = torch.special.entr(counts / counts.sum()).sum().exp().item()
        used = int(counts.count_nonzero())
        return Validation(psnr, {"psnr": psnr, "codes_used": used, "perplexity": perplexity})

    def export(self, model: nn.Module, folder: Path) -> None:
        _tokenizer(model).save(folder)


def _codebook(model: nn.Module) -> Tensor:
    return model.get_parameter("quantize.embed.weight")


@torch.no_grad()
def _tokenizer(trained: nn.Module) -> VqganTokenizer:
    """In the published layout, where the largest logit wins. A logit is a latent times a code."""
    assert isinstance(trained, Vqgan)
    model = copy.deepcopy(trained)
    codebook = _codebook(model).copy_(F.normalize(_codebook(model)))
    model.get_parameter("quantize.proj.weight").copy_(codebook[..., None, None])
    model.get_parameter("quantize.proj.bias").zero_()
    # Rounded as a checkpoint is, so that validation scores the weights that are saved.
    return VqganTokenizer(model.half().float(), torch.arange(len(codebook)))
