"""Trains the default tokenizer: PCA and k-means first, then the VQ-VAE's loss."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captionlab.data.dataset import Dataset
from captionlab.errors import UserError
from captionlab.hardware import build_to_train
from captionlab.models.noise import Noise
from captionlab.train.recipe import Recipe
from captionlab.train.subject import subject_for
from captionlab.train.task import Task, Validation
from captionlab.vision.backbone import WIDTH, cached_features
from captionlab.vision.dino_vq import COLOURS, DinoTokenizer, VqConfig, VqVae, nearest, unpack

PATCHES_PER_CODE = 60
KMEANS_ROUNDS = 8


class TokenizerTask(Task):
    """Patches of the subject count for more than the background's, and so get more codes."""

    Config = VqConfig
    score_help = "The score is the PSNR, in dB, of the photos as their codes redraw them."
    model: VqVae

    def __init__(self, recipe: Recipe, dataset: Dataset) -> None:
        super().__init__(recipe, dataset)
        self.config = VqConfig.parse(recipe.model)
        self.subject = subject_for(recipe, dataset)
        self.model = build_to_train(lambda: VqVae(self.config))
        self.records = cached_features(self.train)
        self.val_records = cached_features(self.val)
        self._initialise(self._draw_patches())

    def losses(self, indices: np.ndarray, noise: Noise, phase: str) -> dict[str, Tensor]:
        records = self.records[indices]
        patches, pixels = (part.to(noise.device) for part in unpack(records))
        weights = self._weights(records).to(noise.device)[..., None]
        latents = self.model.encode(patches).float()
        with torch.no_grad():
            codes = nearest(latents.flatten(0, 1), self.model.codebook).view(len(patches), -1)
        quantised = F.embedding(codes, self.model.codebook)
        passed = latents + (quantised - latents).detach()  # the straight-through estimator
        parts = {  # Eq. 3.16, reconstructing both what the encoder read and the pixels
            "features": (weights * (passed - self.model.project(patches)).square()).mean(),
            "pixels": 10 * F.l1_loss(self.model.decode(passed).float(), pixels),
            "codebook": (weights * (quantised - latents.detach()).square()).mean(),
            "commitment": (weights * (latents - quantised.detach()).square()).mean()
            * self.config.commitment,
        }
        return {"loss": torch.stack(list(parts.values())).sum(), **parts}

    @torch.no_grad()
    def validate(self, model: nn.Module) -> Validation:
        assert isinstance(model, VqVae)
        errors, used = [], set()
        for index in range(len(self.val)):
            patches, pixels = (p.to(model.codebook) for p in unpack(self.val_records[[index]]))
            codes = nearest(model.encode(patches[0]), model.codebook)
            errors.append(F.mse_loss(model.decode(model.codebook[codes][None]), pixels).item())
            used.update(codes.tolist())
        psnr = float(-10 * np.log10(np.mean(errors)))
        return Validation(psnr, {"psnr": psnr, "codes_used": len(used)})

    def export(self, model: nn.Module, folder: Path) -> None:
        assert isinstance(model, VqVae)
        DinoTokenizer(self.config, model).save(folder)

    def _weights(self, records: np.ndarray) -> Tensor:
        """(B, N) in (0, 1]."""
        chances = self.subject.patch_foregrounds(records["features"])
        if chances is None:
            return torch.ones(records["features"].shape[:2])
        return torch.from_numpy(chances + (1 - chances) * self.config.background_weight)

    def _draw_patches(self) -> Tensor:
        """A weighted sample of patches, from at most 4,000 photos."""
        photos = torch.randperm(len(self.train))[:4000]
        each = min(-(-PATCHES_PER_CODE * self.config.codes // len(photos)), 256)
        if each * len(photos) < self.config.codes:
            raise UserError(f"{len(photos)} photos are too few for {self.config.codes} codes.")
        drawn = []
        for chunk in photos.split(64):
            records = self.records[chunk.numpy()]
            chosen = self._weights(records).multinomial(each)
            drawn.append(unpack(records)[0].take_along_dim(chosen[..., None], 1).flatten(0, 1))
        return torch.cat(drawn)

    @torch.no_grad()
    def _initialise(self, patches: Tensor) -> None:
        model, config = self.model, self.config
        model.centre.copy_(patches.mean(0))
        variances, axes = torch.linalg.eigh(patches[:, :WIDTH].T.cov())
        variances, axes = variances[-config.features :], axes[:, -config.features :]
        colour_variance = patches[:, WIDTH:].var(0).sum().clamp(min=1e-6)
        colours = torch.eye(COLOURS) * config.colour_weight / colour_variance.sqrt()
        basis = torch.block_diag(axes / variances.sum().sqrt(), colours)
        model.basis.copy_(basis / ((patches - model.centre) @ basis).std())
        model.codebook.copy_(_kmeans(model.project(patches), config.codes))


def _kmeans(points: Tensor, count: int) -> Tensor:
    centres = points[torch.randperm(len(points))[:count]]
    for _ in range(KMEANS_ROUNDS):
        owners = torch.cat([nearest(chunk, centres) for chunk in points.split(1024)])
        sizes = owners.bincount(minlength=count)[:, None]
        sums = torch.zeros_like(centres).index_add_(0, owners, points)
        centres = torch.where(sizes > 0, sums / sizes.clamp(min=1), centres)
    return centres
