"""MC-Diffusion, in the order and with the equation numbers of chapter 4 of Zhou's thesis.

A caption x_0 is L tokens out of K, and the id K is [MASK]. The condition y is a photo's N codes.
Time runs from 0, a clean caption, to 1, pure noise. It is continuous, so where the thesis steps
from t to t − 1, we step from t to any earlier time s.

Randomness comes in as uniform numbers, so that a caption depends on its own seed and not on its
batch. docs/mc-diffusion.md says how the gaps in the thesis were filled.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from captionlab.data.text import PAD
from captionlab.lazy import torch
from captionlab.models.diffusion.schedules import SCHEDULES
from captionlab.models.drawing import draw

if TYPE_CHECKING:
    from torch import Tensor

    from captionlab.models.diffusion.denoiser import Denoiser
    from captionlab.models.diffusion.run import Run
    from captionlab.models.network import Batch
    from captionlab.models.noise import Noise


# §4.2.1 The forward process


class Masses(NamedTuple):
    """Eq. 4.3: the chances that a token is kept, drawn anew from all K tokens, or masked."""

    keep: Tensor  # α
    replace: Tensor  # K·β
    mask: Tensor  # γ, which is not the guidance scale of §4.3


@dataclass(frozen=True)
class Schedule:
    """In the thesis, the masked share grows linearly to 0.9, and the replaced share to 0.1."""

    tokens: int  # K
    final_mask: float = 0.9
    final_replace: float = 0.1
    curve: str = "linear"  # an entry of `SCHEDULES`: the share of the final noise by time t

    def masses(self, t: Tensor) -> Masses:
        """The masses of Q̄_t, from time 0 to `t`."""
        noise = SCHEDULES[self.curve].function(t).clamp(0, 1)
        mask, replace = self.final_mask * noise, self.final_replace * noise
        return Masses((1 - mask - replace).clamp(min=0), replace, mask)

    def between(self, s: Tensor, t: Tensor) -> Masses:
        """The masses of Q_t (Eq. 4.1), from time `s` to `t`, for a token that is not yet masked."""
        early, late = self.masses(s), self.masses(t)
        keep = late.keep / early.keep
        mask = (late.mask - early.mask) / (1 - early.mask)
        # 1 − keep − mask, in a form that is exactly 0 when nothing is ever replaced.
        replace = (late.replace - keep * early.replace) / (1 - early.mask)
        return Masses(keep, replace, mask)


def corrupt(x0: Tensor, t: Tensor, schedule: Schedule, uniform: Tensor) -> Tensor:
    """Eq. 4.2: draw x_t ~ q(x_t | x_0). `uniform` is (*x0.shape, 2)."""
    keep, _, mask = schedule.masses(t)
    fate, word = uniform.unbind(-1)
    noisy = torch.where(fate < keep + mask, schedule.tokens, random_tokens(word, schedule))
    return torch.where(fate < keep, x0, noisy)


def prior(schedule: Schedule, uniform: Tensor) -> Tensor:
    """Eq. 4.4: draw x_T, which is masks and a few random tokens, from (..., 2) uniform numbers."""
    fate, word = uniform.unbind(-1)
    masked = fate * (schedule.final_mask + schedule.final_replace) < schedule.final_mask
    return torch.where(masked, schedule.tokens, random_tokens(word, schedule))


def random_tokens(uniform: Tensor, schedule: Schedule) -> Tensor:
    """Uniform numbers as ids of ordinary tokens."""
    return (uniform * schedule.tokens).long().clamp(max=schedule.tokens - 1)


# §4.2.2 The reverse process
#
# Eq. 4.9 multiplies matrices of K + 1 rows, but their form leaves a token only three moves on its
# way back from t to s. The chance of each depends only on how x_t stands to x_0.

STAY, CLEAN, RANDOM = range(3)  # the moves: it stays as it is, becomes x_0, or becomes any token
MASKED, AGREES, DIFFERS = range(3)  # the standings: x_t is [MASK], is x_0, or is another token


def moves(s: Tensor, t: Tensor, schedule: Schedule) -> Tensor:
    """Eq. 4.9: q(x_s | x_t, x_0), as the (..., 3, 3) chance of each move in each standing."""
    early, late, step = schedule.masses(s), schedule.masses(t), schedule.between(s, t)
    beta, early_beta = step.replace / schedule.tokens, early.replace / schedule.tokens
    fresh = step.mask / late.mask
    masked = [early.mask / late.mask, fresh * early.keep, fresh * early.replace]
    # The tiny term settles a standing that the schedule cannot reach, such as a pinned word's.
    differs = [step.keep * early_beta + 1e-30, beta * early.keep, beta * early.replace]
    agrees = [differs[STAY] + step.keep * early.keep, *differs[CLEAN:]]
    weights = torch.stack([torch.stack(row, -1) for row in (masked, agrees, differs)], -2)
    return weights / weights.sum(-1, keepdim=True)


def step_back(xt: Tensor, x0: Tensor, chances: Tensor, schedule: Schedule, u: Tensor) -> Tensor:
    """Draw x_s from Eq. 4.9, given one step's (3, 3) `moves` and (*xt.shape, 3) uniform numbers."""
    standing = torch.where(xt == schedule.tokens, MASKED, torch.where(xt == x0, AGREES, DIFFERS))
    _, clean, random = chances[standing].unbind(-1)
    moving, kind, word = u.unbind(-1)
    moved = torch.where(kind * (clean + random) <= clean, x0, random_tokens(word, schedule))
    return torch.where(moving < clean + random, moved, xt)


def posterior(p_x0: Tensor, xt: Tensor, chances: Tensor) -> Tensor:
    """Eq. 4.6: p(x_s | x_t, y) = Σ q(x_s | x_t, x_0) p(x_0 | x_t, y), as (..., K + 1) chances.

    `p_x0` is (..., K). `chances` are `moves`, whose leading axes broadcast against `xt`.
    """
    size, xt = p_x0.shape[-1], xt[..., None]
    masked = xt == size
    p_same = p_x0.gather(-1, xt.clamp(max=size - 1)) * ~masked
    other = torch.where(masked, chances[..., MASKED, :], chances[..., DIFFERS, :])
    stay, _, random = torch.lerp(other, chances[..., AGREES, :], p_same).split(1, -1)
    clean = other[..., CLEAN, None]
    dense = torch.nn.functional.pad(torch.addcmul(random / size, clean, p_x0), (0, 1))
    at_xt = stay + (p_same * chances[..., AGREES, CLEAN, None] + random / size) * ~masked
    return dense.scatter(-1, xt, at_xt)


# §4.2.3 The loss


class Noised(NamedTuple):
    """C captions of each of B photos, before and after the noise, and the step back to learn."""

    x0: Tensor  # (B, C, L)
    xt: Tensor  # (B, C, L)
    s: Tensor  # (B, C, 1)
    t: Tensor  # (B, C, 1)
    schedule: Schedule
    weight: float = 1.0  # λ of Eq. 4.10: the recipe's `model.cross_entropy`


def thesis_loss(logits: Tensor, noised: Noised) -> dict[str, Tensor]:
    """Eq. 4.10: the KL between the true and the model's step back, plus λ × the cross-entropy."""
    log_p = logits.log_softmax(-1)
    kl = step_kl(log_p, noised).mean()
    cross_entropy = torch.nn.functional.nll_loss(log_p.flatten(0, -2), noised.x0.flatten())
    return {"loss": kl + noised.weight * cross_entropy, "kl": kl, "cross_entropy": cross_entropy}


def step_kl(log_p: Tensor, noised: Noised) -> Tensor:
    """(B, C, L): KL(q(x_s | x_t, x_0) ‖ p(x_s | x_t, y)), given the model's log p(x_0 | x_t, y)."""
    chances = moves(noised.s, noised.t, noised.schedule)
    with torch.no_grad():
        certain = torch.zeros_like(log_p).scatter_(-1, noised.x0[..., None], 1.0)
        true = posterior(certain, noised.xt, chances)
        negentropy = (true * (true + 1e-30).log()).sum(-1)
    model = posterior(log_p.exp(), noised.xt, chances)
    return negentropy - (true * (model + 1e-30).log()).sum(-1)


# §4.3 The masked condition
#
# Guidance compares two branches: the log-probabilities under the `full` photo and under a `masked`
# one. These three are entries of `MASKS` and `RULES`, whose other entries use `codes` and `t`.


def contrast(full: Tensor, masked: Tensor, gamma: float, t: float) -> Tensor:
    """Eq. 4.11: γ·full + (1 − γ)·masked. With every code masked, it is classifier-free guidance."""
    return masked + gamma * (full - masked)


def scattered(codes: Tensor, rate: float | Tensor, uniform: Tensor) -> Tensor:
    """Each code is masked by chance, as in the thesis (Eq. 4.12)."""
    return uniform < rate


def as_printed(full: Tensor, masked: Tensor, gamma: float, t: float) -> Tensor:
    """Eq. 4.13: γ·masked + (1 − γ)·full. Unlike in Eq. 4.11, γ weighs the masked branch."""
    return full + gamma * (masked - full)


# Algorithm 1: training


def algorithm_1(
    denoiser: Denoiser,
    batch: Batch,
    schedule: Schedule,
    noise: Noise,
    loss: Callable[[Tensor, Noised], dict[str, Tensor]] = thesis_loss,
) -> dict[str, Tensor]:
    """The losses of one batch. Its `hidden` codes are Eq. 4.12's, for a share of its photos."""
    config, x0 = denoiser.config, batch.tokens
    step = stratified_steps(noise.uniform(1), x0.shape[1], config.timesteps)[..., None]
    s, t = (step - 1) / config.timesteps, step / config.timesteps  # (B, C, 1)
    xt = corrupt(x0, t, schedule, noise.uniform(*x0.shape[1:], 2))  # Eq. 4.2
    if config.stutter:
        xt = stutter(x0, xt, config.stutter, noise.uniform(x0.shape[1], 4))
    y, reading_loss, reading_terms = denoiser.read_batch(batch, noise)
    logits = denoiser(xt, t[..., 0], batch.style, y)
    terms = loss(logits, Noised(x0, xt, s, t, schedule, config.cross_entropy))  # Eq. 4.10
    return terms | reading_terms | {"loss": terms["loss"] + reading_loss}


def stratified_steps(uniform: Tensor, count: int, steps: int) -> Tensor:
    """(B, count) steps in 1…`steps`. Each is uniform, and a photo's are evenly spaced."""
    shifted = (uniform + torch.arange(count, device=uniform.device) / count) % 1
    return (shifted * steps).long().clamp(max=steps - 1) + 1


def stutter(x0: Tensor, xt: Tensor, share: float, uniform: Tensor) -> Tensor:
    """Not in the thesis: overwrite up to three places of some captions with the words beside them.

    Words that are written in one pass often repeat each other, and random replacement never shows
    the model that fault. `uniform` is (*x0.shape[:-1], 4).
    """
    chosen, size, side, place = uniform.split(1, -1)
    length, positions = x0.shape[-1], torch.arange(x0.shape[-1], device=x0.device)
    count = 1 + (3 * size).long()
    first = (place * ((x0 != PAD).sum(-1, keepdim=True) + 1)).long()
    source = positions + torch.where(side < 0.5, -count, count)
    words = x0.gather(-1, source.clamp(0, length - 1))
    exists = (source >= 0) & (source < length) & (words != PAD)
    inside = (positions >= first) & (positions < first + count)
    return torch.where((chosen < share) & inside & exists, words, xt)


# Algorithm 2: inference


def algorithm_2(run: Run, steps: int, schedule: Schedule, mix: str) -> Iterator[Tensor]:
    """Start from noise, and yield the (B, L) captions after each step back."""
    x = run.begin(prior(schedule, run.uniform(run.length, 2)))  # Eq. 4.4
    for step in planned_steps(run, steps, schedule):
        run.predict(x, step.t, step.mask_uniform)  # Eq. 4.12, and the denoiser in both branches
        x = run.pin(guided_step(run, x, step, schedule, mix))
        yield x


def guided_step(run: Run, xt: Tensor, step: Step, schedule: Schedule, mix: str) -> Tensor:
    """Draw x_s from the run's prediction for x_t. `mix` says what the guidance rule combines."""
    u = step.uniform
    if mix == "x0":  # As in Improved VQ-Diffusion: guide the guesses at x_0, and go towards one.
        return step_back(xt, draw(run.truncated, u[..., 3]), step.chances, schedule, u[..., :3])
    # As in the thesis: each branch gives its p(x_s | x_t) by Eq. 4.6, and Eq. 4.13 mixes the two.
    log_p = [posterior(p, xt, step.chances).clamp(min=1e-30).log() for p in run.each_branch()]
    mixed = run.guider.guide(log_p[0], log_p[-1], step.t, xt, posteriors=True).exp()
    word = draw(mixed[..., :-1], u[..., 3])
    return torch.where(u[..., 0] < 1 - mixed[..., -1], word, run.mask)


class Step(NamedTuple):
    """One step back, from time `t` to `s`, with the random numbers that it will use."""

    s: float
    t: float
    chances: Tensor  # (3, 3) `moves`
    uniform: Tensor  # (B, L, 4): whether a token moves, how, to which random token, and its x_0
    mask_uniform: Tensor  # (B, N)


def planned_steps(run: Run, steps: int, schedule: Schedule) -> list[Step]:
    """The `steps` that are left, after any that a branch skips.

    All random numbers are drawn first, so runs with one seed differ only through their settings.
    """
    total = run.first_step + steps
    uniform, mask_uniform = run.uniform(total, run.length, 4), run.uniform(total, run.code_count)
    times = torch.linspace(1, 0, total + 1, dtype=torch.float64)
    chances = moves(times[1:], times[:-1], schedule).float().to(uniform.device)
    return [
        Step(float(times[i + 1]), float(times[i]), chances[i], uniform[:, i], mask_uniform[:, i])
        for i in range(run.first_step, total)
    ]
