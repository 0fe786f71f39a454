"""The thesis's tokenizer: taming-transformers' Gumbel VQGAN, cut down to the codes in use."""

import io
import zlib
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from pydantic import Field
from torch import Tensor, nn

from captionlab.data.cache import Cache
from captionlab.data.dataset import Sample
from captionlab.data.photos import Box
from captionlab.data.store import fingerprint, load_weights, write_checkpoint
from captionlab.errors import UserError
from captionlab.hardware import best_device, build_to_load, to_device
from captionlab.schema import Count, Schema
from captionlab.vision.tokenizer import Tokenizer
from captionlab.vision.vqgan_files import read_table, read_weights

SIDE = 256


class VqganConfig(Schema):
    """The defaults are the published model's. All but the last two are taming-transformers'."""

    ch: int = 128
    ch_mult: tuple[int, ...] = Field((1, 1, 2, 4), max_length=9)  # Eight halvings leave one pixel.
    num_res_blocks: Count = 2
    attn_resolutions: tuple[int, ...] = (32,)
    z_channels: int = 256
    embed_dim: int = 256
    n_embed: int = 8192
    local: bool = False  # drop attention and GroupNorm, which both look at the whole picture
    fold: int = 1  # each fold×fold square of pixels enters as one place, with more channels

    @property
    def grid(self) -> int:
        return SIDE // self.fold >> (len(self.ch_mult) - 1)

    @classmethod
    def of(cls, state: Mapping[str, Tensor]) -> Self:
        """The architecture that these weights' names and shapes imply."""

        def count(prefix: str) -> int:
            return len(
                {k.removeprefix(prefix).split(".")[0] for k in state if k.startswith(prefix)}
            )

        ch = len(state["encoder.conv_in.weight"])
        levels = [f"encoder.down.{level}" for level in range(count("encoder.down."))]
        n_embed, embed_dim = state["quantize.embed.weight"].shape
        return cls(
            ch=ch,
            ch_mult=tuple(len(state[f"{level}.block.0.conv1.weight"]) // ch for level in levels),
            num_res_blocks=count("encoder.down.0.block."),
            attn_resolutions=tuple(
                SIDE >> i for i, at in enumerate(levels) if count(f"{at}.attn.")
            ),
            z_channels=len(state["encoder.conv_out.weight"]),
            embed_dim=embed_dim,
            n_embed=n_embed,
        )


class Vqgan(nn.Module):
    """The published key layout. taming-transformers' own `GumbelVQ` is not in its release."""

    def __init__(self, config: VqganConfig) -> None:
        super().__init__()
        # This module of the package needs only torch. Its others would import Lightning.
        from taming.modules.diffusionmodules.model import AttnBlock, Decoder, Encoder

        self.config = config
        channels, side = 3 * config.fold**2, SIDE // config.fold
        shape = config.model_dump() | {"in_channels": channels, "out_ch": channels}
        shape |= {"resolution": side}
        self.encoder = Encoder(**shape, double_z=False)
        with redirect_stdout(io.StringIO()):  # It prints its shape, which would spoil --json.
            self.decoder = Decoder(**shape)
        for parent in list(self.modules()) if config.local else ():
            for name, child in parent.named_children():
                if isinstance(child, AttnBlock | nn.GroupNorm):
                    setattr(parent, name, nn.Identity())
        self.quant_conv = nn.Conv2d(config.z_channels, config.embed_dim, 1)
        self.post_quant_conv = nn.Conv2d(config.embed_dim, config.z_channels, 1)
        self.quantize = nn.ModuleDict()
        self.quantize["proj"] = nn.Conv2d(config.embed_dim, config.n_embed, 1)
        self.quantize["embed"] = nn.Embedding(config.n_embed, config.embed_dim)

    def latents(self, pixels: Tensor) -> Tensor:
        """(B, 3, H, W) in [−1, 1] to (B, embed_dim, H / 8, W / 8), before quantisation."""
        latents: Tensor = self.quant_conv(self.encoder(F.pixel_unshuffle(pixels, self.config.fold)))
        return latents

    def pixels(self, latents: Tensor) -> Tensor:
        """The inverse of `latents`."""
        return F.pixel_shuffle(self.decoder(self.post_quant_conv(latents)), self.config.fold)


def square_pixels(photo: Image.Image) -> Tensor:
    """(3, 256, 256) in [−1, 1]: the photo's central square."""
    square = np.array(ImageOps.fit(photo, (SIDE, SIDE), Image.Resampling.BICUBIC))
    return torch.from_numpy(square).permute(2, 0, 1) / 127.5 - 1


class VqganTokenizer(Tokenizer):
    """32×32 codes of the photo's central square. Code `k` is the VQGAN's code `used[k]`."""

    def __init__(self, model: Vqgan, used: Tensor) -> None:
        self.used = used
        self.grid = model.config.grid
        self.vectors = model.get_parameter("quantize.embed.weight").detach().cpu()[used]
        weights = fingerprint({k: v for k, v in model.state_dict().items() if "decoder" not in k})
        self.fingerprint = f"{weights}-{zlib.crc32(used.numpy().tobytes()):08x}"
        self._counted = Cache("vqgan", weights, np.dtype([("codes", "i4", (self.grid**2,))]))
        self.model = to_device(model)

    @classmethod
    def from_weights(cls, weights: str, table: str, samples: Sequence[Sample]) -> Self:
        """Load the published checkpoint. With no `table`, keep the codes that `samples` use."""
        state = read_weights(weights)
        try:
            model = Vqgan(VqganConfig.of(state))
            # Rounded as `save` rounds them, so that a saved model sees the codes that it learnt.
            model.load_state_dict({key: value.half() for key, value in state.items()})
        except (KeyError, ValueError, RuntimeError, IndexError) as error:
            raise UserError(f"{weights} lacks some of a Gumbel VQGAN's weights.") from error
        if table:
            return cls(model, read_table(table, model.config.n_embed))
        whole = cls(model, torch.arange(model.config.n_embed))
        return cls(model, whole._codes_in_use(samples))

    @classmethod
    def load(cls, folder: Path, config: Mapping[str, Any]) -> Self:
        parsed = VqganConfig.parse(config["model"], "model.")
        model = build_to_load(folder, lambda: Vqgan(parsed))
        load_weights(folder, model)
        return cls(model, torch.tensor([int(code) for code in config["used"].split()]))

    def save(self, folder: Path) -> None:
        used = " ".join(map(str, self.used.tolist()))
        config = {"kind": "vqgan", "model": self.model.config.model_dump(), "used": used}
        write_checkpoint(folder, config, self.model.state_dict())

    def framed(self, photo: Image.Image, box: Box) -> Box:
        """The square in the middle of `box`, which is all that the codes describe."""
        width, height = box.right - box.left, box.bottom - box.top
        side = min(width * photo.width, height * photo.height)
        dx, dy = (width - side / photo.width) / 2, (height - side / photo.height) / 2
        return Box(box.left + dx, box.top + dy, box.right - dx, box.bottom - dy)

    @torch.no_grad()
    def encode(self, photos: Sequence[Image.Image]) -> Tensor:
        # One at a time, so that no code depends on the batch's size.
        squares = (square_pixels(photo).to(best_device()) for photo in photos)
        return torch.stack([self.codes_of(square).cpu() for square in squares])

    def codes_of(self, square: Tensor) -> Tensor:
        """The (grid²,) codes of one photo's `square_pixels`."""
        logits: Tensor = self.model.quantize["proj"](self.model.latents(square[None]))
        # Upstream samples, even in eval mode. Here the best of the codes in use wins.
        return logits[0, self.used].argmax(0).flatten()

    def pixels_of(self, codes: Tensor) -> Tensor:
        """The (256, 256, 3) picture that (grid²,) codes keep, from 0 to 255."""
        latent = self.vectors[codes].T.reshape(1, -1, self.grid, self.grid).to(best_device())
        return (self.model.pixels(latent)[0].permute(1, 2, 0).clamp(-1, 1) + 1) * 127.5

    def encode_samples(self, samples: Sequence[Sample]) -> Tensor:
        """Photos that the codes in use were counted on are not encoded a second time."""
        if self._counted.holds(samples):
            numbers = torch.full((self.model.config.n_embed,), -1)
            numbers[self.used] = torch.arange(len(self.used))
            codes = numbers[self._counted.get(samples, self._records)[:]["codes"].astype(np.int64)]
            if codes.min() >= 0:
                return codes
        return super().encode_samples(samples)

    @torch.no_grad()
    def decode(self, codes: Tensor) -> Image.Image:
        return Image.fromarray(self.pixels_of(codes).round().byte().cpu().numpy())

    def _records(self, samples: Sequence[Sample]) -> np.ndarray:
        records = np.empty(len(samples), self._counted.dtype)
        records["codes"] = self.used[self.encode([sample.load() for sample in samples])].numpy()
        return records

    def _codes_in_use(self, samples: Sequence[Sample]) -> Tensor:
        if not samples:
            raise UserError("Counting the VQGAN's codes needs photos, or else data.vqgan_table.")
        records = self._counted.get(samples, self._records, batch_size=8)
        seen = np.zeros(self.model.config.n_embed, bool)
        for start in range(0, len(records), 1024):
            seen[records[start : start + 1024]["codes"]] = True
        return torch.from_numpy(np.flatnonzero(seen))
