"""Algorithm 2, made fast. `plain_sampler` is the same algorithm without the shortcuts."""

import torch
from torch import Tensor

from captionlab.errors import UserError
from captionlab.models.diffusion.constraints import FREE, Constraints
from captionlab.models.diffusion.denoiser import Denoiser
from captionlab.models.diffusion.orders import ORDERS
from captionlab.models.diffusion.predictor import Predictor
from captionlab.models.diffusion.process import CLEAN, RANDOM, posterior, prior, step_back
from captionlab.models.diffusion.remasking import remask_chances, with_remasking
from captionlab.models.diffusion.schedule import Schedule
from captionlab.models.guidance import branch_mask_rate, draw, guide
from captionlab.models.network import ALTERNATIVES, Decoded, Frames
from captionlab.models.noise import Noise
from captionlab.models.pause import between_steps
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
    """Caption (B, N) codes.

    All random numbers are drawn first, so runs with one seed differ only through their settings.
    """
    pinned, bias = (part.to(codes.device) for part in fixed)
    steps, length, order = settings.steps, len(pinned), ORDERS[settings.order]
    x = prior(schedule, noise.uniform(length, 2))
    uniform = noise.uniform(steps, length, 4)
    mask_uniform = noise.uniform(steps, codes.shape[1])
    remask_uniform = noise.uniform(steps, length) if order.remask else None
    times = torch.linspace(1, 0, steps + 1, dtype=torch.float64)
    chances, sigmas = with_remasking(times[1:], times[:-1], schedule, order.remask)
    chances = chances.float().to(codes.device)
    # In most steps no position's number is below any chance of moving, so nothing need be drawn.
    eager = (chances[..., CLEAN] + chances[..., RANDOM]).amax(-1)
    may_move = (uniform[..., 0].amin((0, 2)) < eager).tolist()
    first = 0
    if settings.start:
        x[:] = _start(settings.start, schedule, length)
        first = min(settings.start_step, steps - 1)
    free = pinned == FREE
    x = torch.where(free, x, pinned)
    # The probability that each token had when it was written. A given one counts as sure.
    confidence = (~free | (x != schedule.tokens) & bool(settings.start)).float()

    predictor = Predictor(denoiser, codes, settings, bias)
    redraws = settings.redraw == "every-step" and 0 < branch_mask_rate(settings) < 1
    always = denoiser.timed or redraws
    recorder = Recorder(x, confidence, predictor.painted, schedule.tokens) if record else None
    rows = everyone = torch.arange(len(x), device=x.device)
    nobody = everyone[:0]
    for step in range(first, steps):
        between_steps()
        t, u, masked = float(times[step]), uniform[:, step], x == schedule.tokens
        refreshed = predictor.update(rows, x, t, mask_uniform[:, step])
        if (urgency := order.function(predictor.guided)) is not None:
            u = _reordered(u, masked, urgency)
        if settings.mix == "x0" and not may_move[step]:
            after = x
        elif settings.mix == "x0":
            x0 = draw(predictor.cumulative, u[..., 3])
            after = step_back(x, x0, chances[step], schedule, u[..., :3])
        else:
            after = _mix_posteriors(predictor.branches(), x, chances[step], settings, t, u)
        if remask_uniform is not None:
            odds = remask_chances(predictor.belief(x), free & ~masked, float(sigmas[step]))
            after = after.masked_fill(remask_uniform[:, step] < odds, schedule.tokens)
        after = after if after is x else torch.where(free, after, x)
        if recorder:
            confidence = torch.where(after == x, confidence, predictor.chance(after))
            recorder.add(
                after, confidence, (predictor.guided, predictor.image_mask), refreshed, rows
            )
        rows = everyone if always else nobody if after is x else predictor.outdated(x, after)
        x = after
    frames = recorder.frames() if recorder else [None] * len(x)
    return list(map(Decoded, x.cpu(), predictor.passes.tolist(), frames))


def _start(start: tuple[int, ...], schedule: Schedule, length: int) -> Tensor:
    if len(start) != length or max(start) > schedule.tokens:
        raise UserError(f"start should hold {length} token ids of at most {schedule.tokens}.")
    return torch.tensor(start)


def _reordered(u: Tensor, masked: Tensor, urgency: Tensor) -> Tensor:
    """Give the masked positions' smallest uniform number to the most urgent one, and so on.

    A position unmasks when its number is small, so as many unmask as the schedule says, and only
    the choice of them changes.
    """
    if getattr(urgency, "shape", None) != masked.shape:
        raise UserError(f"An unmasking order should return the shape {tuple(masked.shape)}.")
    ranks = torch.where(masked, -urgency, torch.inf).argsort(stable=True).argsort()
    dealt = u[..., 0].masked_fill(~masked, 2).sort().values.gather(-1, ranks)
    return torch.cat([torch.where(masked, dealt, u[..., 0])[..., None], u[..., 1:]], -1)


def _mix_posteriors(
    branches: Tensor, x: Tensor, chances: Tensor, settings: Settings, t: float, u: Tensor
) -> Tensor:
    """Guide the two log p(x_s | x_t), as Eq. 4.13 has it, and draw from the result."""
    full, masked = (posterior(branch, x, chances).clamp(min=1e-30).log() for branch in branches)
    mixed = guide(full, masked, settings, t, posteriors=True).exp()
    word = draw(mixed[..., :-1].cumsum(-1), u[..., 3])
    return torch.where(u[..., 0] < 1 - mixed[..., -1], word, mixed.shape[-1] - 1)


class Recorder:
    """Collects `Frames`."""

    def __init__(self, x: Tensor, confidence: Tensor, paint: Tensor, tokens: int) -> None:
        ids = x.new_zeros(*x.shape, min(ALTERNATIVES, tokens))
        self.steps = [(x, confidence, ids, ids.float(), paint, x.new_zeros(len(x)))]

    def add(
        self,
        x: Tensor,
        confidence: Tensor,
        prediction: tuple[Tensor, Tensor],
        refreshed: bool,
        rows: Tensor,
    ) -> None:
        """`prediction` is the guided probabilities and the image mask. `rows` were run anew."""
        _, _, ids, probabilities, image_mask, basis = self.steps[-1]
        if refreshed:
            basis = basis.index_fill(0, rows, len(self.steps) - 1)
            probabilities, ids = prediction[0].topk(ids.shape[-1])
            image_mask = prediction[1].clone()
        self.steps.append((x, confidence, ids, probabilities, image_mask, basis))

    def frames(self) -> list[Frames]:
        """Each row is a copy, so that keeping one caption's frames does not keep all."""
        columns = [torch.stack(column, 1).cpu() for column in zip(*self.steps, strict=True)]
        return [Frames(*(part.clone() for part in row)) for row in zip(*columns, strict=True)]
