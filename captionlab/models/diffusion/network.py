"""MC-Diffusion as a `Network`: Algorithm 1 to train, and any sampler to caption."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from captionlab.data.text import Vocabulary
from captionlab.models.code_reader import CodeReader
from captionlab.models.diffusion.denoiser import Denoiser, DiffusionConfig
from captionlab.models.diffusion.loss import apply_loss, elbo
from captionlab.models.diffusion.method import Schedule, algorithm_1
from captionlab.models.diffusion.recorder import Recorder
from captionlab.models.diffusion.run import Run, write
from captionlab.models.diffusion.schedules import SCHEDULES
from captionlab.models.network import Batch, Decoded, Network
from captionlab.models.noise import Noise
from captionlab.models.settings import Settings


class DiffusionNetwork(Network):
    """A denoiser with its schedule."""

    Config = DiffusionConfig
    guided = True

    def __init__(
        self, config: DiffusionConfig, vocabulary: Vocabulary, code_vectors: Tensor, grid: int
    ) -> None:
        super().__init__(config, vocabulary, code_vectors, grid)
        self.config = config
        self.schedule = Schedule(
            len(vocabulary), config.final_mask, config.final_replace, _tried(config.schedule)
        )
        self.denoiser = Denoiser(config, len(vocabulary), code_vectors, grid)

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        reading = {"reading": list(self.denoiser.read.parameters())}
        return super().parameter_groups() | (reading if self.config.reading_steps else {})

    def phases(self, step: int, steps: int) -> Sequence[str]:
        # A short run keeps at least a third of its steps for the denoiser.
        return ("reading",) if step < min(self.config.reading_steps, 2 * steps // 3) else ("model",)

    def losses(self, batch: Batch, noise: Noise, phase: str) -> dict[str, Tensor]:
        if phase == "reading":
            words = self.denoiser.read_batch(batch, noise)[2]["words"]
            return {"loss": self.config.word_loss * words, "words": words}
        loss = partial(apply_loss, self.config.loss)
        return algorithm_1(self.denoiser, batch, self.schedule, noise, loss)

    def sample(
        self, codes: Tensor, settings: Settings, noise: Noise, record: bool
    ) -> list[Decoded]:
        run = Run(self, codes, settings, noise)
        recorder = Recorder(run)
        tokens, passes, steps = write(run, recorder.add) if record else write(run)
        frames = recorder.frames(steps.tolist()) if record else [None] * len(codes)
        return list(map(Decoded, tokens.cpu(), passes.tolist(), frames))

    def log_likelihood(
        self, codes: Tensor, tokens: Tensor, settings: Settings, noise: Noise
    ) -> Tensor:
        """The ELBO of the reverse process in `settings.steps` steps."""
        read, style = self.denoiser.read, self.config.style_index(settings.style)
        condition = read(read.embed_codes(codes, settings.painted(codes)))

        def denoise(xt: Tensor, t: Tensor) -> Tensor:
            logits: Tensor = self.denoiser(xt, t, xt.new_full(t.shape, style), condition)
            return logits

        uniform = noise.uniform(settings.steps, self.length, 2)
        return elbo(denoise, tokens, self.schedule_for(settings), uniform)

    def schedule_for(self, settings: Settings) -> Schedule:
        """The schedule that it was trained with, unless the settings name another."""
        if settings.schedule:
            return replace(self.schedule, curve=_tried(settings.schedule))
        return self.schedule

    @property
    def code_reader(self) -> CodeReader:
        return self.denoiser.read


def _tried(curve: str) -> str:
    """The name of a schedule, once its table has checked it over the whole range of times."""
    SCHEDULES.call(curve, torch.linspace(0, 1, 101, dtype=torch.float64, device="cpu"))
    return curve
