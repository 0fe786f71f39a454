"""Algorithm 2, in any number of steps."""

import torch
from torch import Tensor

from captionlab.errors import UserError
from captionlab.models.diffusion.constraints import FREE, Constraints
from captionlab.models.diffusion.denoiser import Denoiser
from captionlab.models.diffusion.predictor import Predictor
from captionlab.models.diffusion.process import moves, posterior, prior, step_back
from captionlab.models.diffusion.schedule import Schedule
from captionlab.models.guidance import branch_mask_rate, draw, guide
from captionlab.models.network import ALTERNATIVES, Decoded, Frames
from captionlab.models.noise import Noise
from captionlab.models.settings import Settings


def sample(
    denoiser: Denoiser,
    schedule: Schedule,
    codes: Tensor,
    settings: Settings,
    fixed: Constraints,
    noise: Noise,
    record: bool = False,
) -> list[Decoded]:
    """Caption (B, N) codes. All numbers are drawn first, so other settings meet the same luck."""
    pinned, bias = (part.to(codes.device) for part in fixed)
    steps, length = settings.steps, len(pinned)
    x = prior(schedule, noise.uniform(length, 2))
    uniform = noise.uniform(steps, length, 4)
    image_masks = noise.uniform(steps, codes.shape[1]) < branch_mask_rate(settings)
    times = torch.linspace(1, 0, steps + 1, dtype=torch.float64)
    chances = moves(times[1:], times[:-1], schedule).float().to(codes.device)
    first = 0
    if settings.start:
        x[:] = _start(settings, schedule, length)
        first = min(settings.start_step, steps - 1)
    free = pinned == FREE
    x = torch.where(free, x, pinned)

    predictor = Predictor(denoiser, codes, settings, bias)
    redraws = settings.redraw == "every-step" and 0 < branch_mask_rate(settings) < 1
    always = denoiser.timed or redraws
    recorder = Recorder(x, free, predictor, schedule) if record else None
    rows = everyone = torch.arange(len(x), device=x.device)
    for step in range(first, steps):
        if len(rows):
            predictor.update(rows, x[rows], float(times[step]), image_masks[rows, step])
        u = uniform[:, step]
        if settings.order != "random":
            u = _reordered(u, x == schedule.tokens, predictor.guided, settings)
        if predictor.branches is None:
            x0 = draw(predictor.cumulative, u[..., 3])
            after = step_back(x, x0, chances[step], schedule, u[..., :3])
        else:
            after = _mix_posteriors(predictor.branches, x, chances[step], settings, u)
        after = torch.where(free, after, x)
        if recorder:
            recorder.add(after, refreshed=len(rows) > 0)
        rows = everyone if always else predictor.outdated(x, after)
        x = after
    frames = recorder.frames() if recorder else [None] * len(x)
    return list(map(Decoded, x.cpu(), predictor.passes.tolist(), frames))


def _start(settings: Settings, schedule: Schedule, length: int) -> Tensor:
    if len(settings.start) != length or max(settings.start) > schedule.tokens:
        raise UserError(f"start should hold {length} token ids of at most {schedule.tokens}.")
    return torch.tensor(settings.start)


def _reordered(u: Tensor, masked: Tensor, guided: Tensor, settings: Settings) -> Tensor:
    """Deal the masked positions' numbers out again, the smallest to the one that should go first.

    As many tokens unmask as the schedule says, and only the choice of them changes.
    """
    place = torch.arange(masked.shape[1], device=masked.device)
    urgency = guided.amax(-1) if settings.order == "confidence" else -place.float()
    ranks = torch.where(masked, -urgency, torch.inf).argsort(stable=True).argsort()
    dealt = u[..., 0].masked_fill(~masked, 2).sort().values.gather(-1, ranks)
    return torch.cat([torch.where(masked, dealt, u[..., 0])[..., None], u[..., 1:]], -1)


def _mix_posteriors(
    branches: Tensor, x: Tensor, chances: Tensor, settings: Settings, u: Tensor
) -> Tensor:
    """Guide the two log p(x_s | x_t), as Eq. 4.13 has it, and draw from the result."""
    full, masked = (posterior(branch, x, chances).clamp(min=1e-30).log() for branch in branches)
    mixed = guide(full, masked, settings).exp()
    word = draw(mixed[..., :-1].cumsum(-1), u[..., 3])
    return torch.where(u[..., 0] < 1 - mixed[..., -1], word, mixed.shape[-1] - 1)


class Recorder:
    """Collects `Frames`. A token keeps the confidence that it had when it was written."""

    def __init__(self, x: Tensor, free: Tensor, predictor: Predictor, schedule: Schedule) -> None:
        self.predictor = predictor
        self.count = min(ALTERNATIVES, schedule.tokens)
        sure = ~free | (x != schedule.tokens) & bool(predictor.settings.start)
        ids = x.new_zeros(*x.shape, self.count)
        self.steps = [(x, sure.float(), ids, ids.float(), predictor.painted)]

    def add(self, x: Tensor, refreshed: bool) -> None:
        before, confidence, ids, probabilities, image_mask = self.steps[-1]
        if refreshed:
            probabilities, ids = self.predictor.guided.topk(self.count)
            image_mask = self.predictor.image_mask.clone()
        confidence = torch.where(x == before, confidence, self.predictor.chance(x))
        self.steps.append((x, confidence, ids, probabilities, image_mask))

    def frames(self) -> list[Frames]:
        columns = [torch.stack(column, 1).cpu() for column in zip(*self.steps, strict=True)]
        return [Frames(*row) for row in zip(*columns, strict=True)]
