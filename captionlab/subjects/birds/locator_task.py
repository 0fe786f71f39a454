"""Trains the locator on whole photos with boxes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from captionlab.data.dataset import Dataset
from captionlab.data.store import write_checkpoint
from captionlab.errors import UserError
from captionlab.hardware import build_to_train, off_mps
from captionlab.models.noise import Noise
from captionlab.schema import Schema
from captionlab.subjects.birds.locator import Locator, iou
from captionlab.train.recipe import Recipe
from captionlab.train.task import Task, Validation
from captionlab.vision.backbone import GRID, cached_features


class LocatorConfig(Schema):
    """The `[model]` table of a locator's recipe."""

    width: int = Field(24, ge=2)


class LocatorTask(Task):
    """Boxes teach both the edges and, without any outline, the foreground map."""

    Config = LocatorConfig
    score_help = "The score is the mean IoU: how much the found box overlaps the true one."
    model: Locator

    def __init__(self, recipe: Recipe, dataset: Dataset) -> None:
        super().__init__(recipe, dataset)
        if bare := [s for s in (*self.train, *self.val) if s.box is None]:
            raise UserError(f"A locator learns from boxes, and {bare[0].path.name} has none.")
        self.config = LocatorConfig.parse(recipe.model)
        self.model = build_to_train(lambda: Locator(self.config.width))
        self.boxes = torch.tensor([s.box for s in self.train]).clamp(0, 1)
        self.records = cached_features([replace(s, box=None) for s in self.train])
        self.val_records = cached_features([replace(s, box=None) for s in self.val])

    def losses(self, indices: np.ndarray, noise: Noise, phase: str) -> dict[str, Tensor]:
        features = torch.from_numpy(self.records[indices]["features"].copy()).to(noise.device)
        boxes = self.boxes[indices].to(noise.device)
        maps = self.model.maps(features.float())
        foreground = _projection_loss(maps[:, 0].float(), boxes)
        zoomed, targets = _zoom(maps.float(), boxes, noise)
        edges = F.l1_loss(self.model.edges(zoomed), targets)
        return {"loss": 10 * edges + foreground, "edges": edges, "foreground": foreground}

    def validate(self, model: nn.Module) -> Validation:
        assert isinstance(model, Locator)
        found = [model.boxes(self.val_records[[i]]["features"])[0] for i in range(len(self.val))]
        mean = np.mean([iou(box, s.box) for box, s in zip(found, self.val, strict=True) if s.box])
        return Validation(float(mean), {"iou": float(mean)})

    def export(self, model: nn.Module, folder: Path) -> None:
        write_checkpoint(
            folder, {"kind": "locator", **self.config.model_dump()}, model.state_dict()
        )


def _projection_loss(logits: Tensor, boxes: Tensor) -> Tensor:
    """No patch outside a box is bird, and each row and column inside it holds some bird."""
    centres = (torch.arange(GRID, device=logits.device) + 0.5) / GRID
    across = torch.minimum(centres - boxes[:, [0]], boxes[:, [2]] - centres) * GRID  # (B, GRID)
    down = torch.minimum(centres - boxes[:, [1]], boxes[:, [3]] - centres) * GRID
    depth = torch.minimum(down[:, :, None], across[:, None])  # in patches; negative outside
    outside = (F.softplus(logits) * (depth < -0.5)).mean()
    inside = logits.masked_fill(depth < -0.5, -20)
    rows = (F.softplus(-inside.amax(2)) * (down > 0)).mean()
    columns = (F.softplus(-inside.amax(1)) * (across > 0)).mean()
    # A bird fills about half of its box. Without this, a thin cross would satisfy the rest.
    filling = (F.softplus(-logits) * (depth > 0.5)).mean()
    return 4 * outside + rows + columns + 0.1 * filling


def _zoom(maps: Tensor, boxes: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
    """Crop and mirror the maps at random, down to the box itself, as some photos come cropped."""
    u = noise.uniform(6)
    tightness = torch.where(u[:, [4]] < 0.2, 1.0, u[:, :4] * (u[:, [4]] < 0.6))
    window = torch.lerp(boxes.new_tensor([0, 0, 1, 1]), boxes, tightness)
    window = torch.where(u[:, [5]] < 0.5, window[:, [2, 1, 0, 3]], window)
    start, size = window[:, :2], window[:, 2:] - window[:, :2]
    theta = torch.cat([torch.diag_embed(size), (2 * start + size - 1)[..., None]], 2)
    grid = F.affine_grid(theta, list(maps.shape), align_corners=False)
    corners = (boxes.view(-1, 2, 2) - start[:, None]) / size[:, None]
    zoomed = F.grid_sample(off_mps(maps), off_mps(grid), padding_mode="border", align_corners=False)
    return zoomed.to(maps.device), corners.sort(1).values.flatten(1)
