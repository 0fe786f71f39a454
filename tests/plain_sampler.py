"""Algorithm 2 written plainly: the oracle for the real sampler's distribution.

Each step reads the codes and runs the network twice, and forms the posterior over the whole
vocabulary. It takes any guidance rule, image mask and schedule. It unmasks by chance, as the thesis
does, and remasks if the order does.
"""

import torch
from torch import Tensor

from captionlab.models.diffusion.constraints import constraints
from captionlab.models.diffusion.method import Schedule, moves, posterior, prior
from captionlab.models.diffusion.network import DiffusionNetwork
from captionlab.models.diffusion.orders import ORDERS
from captionlab.models.settings import Settings


@torch.inference_mode()
def reference_sample(network: DiffusionNetwork, codes: Tensor, settings: Settings) -> Tensor:
    """(B, L) tokens for (B, N) codes, from torch's own random numbers."""
    schedule, device, guider = network.schedule_for(settings), codes.device, settings.guider
    bias = constraints(settings, network.vocabulary, network.length).bias.to(device)
    paint, draw_mask = settings.painted(codes), guider.image_mask
    salience = network.salience(codes, paint)
    reader = network.denoiser.read
    style = codes.new_full((len(codes), 1), network.config.style_index(settings.style))

    def log_p_x0(x: Tensor, t: Tensor, hidden: Tensor) -> Tensor:
        condition = reader(reader.embed_codes(codes, paint), hidden)
        logits: Tensor = network.denoiser(x[:, None], t.expand(len(x), 1), style, condition)
        return (logits[:, 0] + bias).log_softmax(-1)

    # x_T: nearly every position is masked, and the rest hold random words (Eq. 4.4).
    x = prior(schedule, torch.rand(len(codes), network.length, 2, device=device))
    hidden, changed = paint, torch.ones_like(paint[:, :1])
    eta, temperature = ORDERS[settings.order].remask, max(settings.temperature, 1e-4)
    for step in range(settings.steps, 0, -1):
        s, t = torch.tensor([step - 1, step], device=device) / settings.steps
        time, early, late = step / settings.steps, schedule.masses(s), schedule.masses(t)
        sigma = min(eta, float(early.mask / (1 - late.mask + 1e-12)))  # ReMDM's σ
        # The masked condition (Eq. 4.12), and each branch's guess at the clean caption.
        fresh = paint | draw_mask(codes, torch.rand(codes.shape, device=device), lambda: salience)
        hidden = torch.where(changed | (settings.redraw == "every-step"), fresh, hidden)
        full, masked = log_p_x0(x, t, paint), log_p_x0(x, t, hidden)
        guided = (guider.guide(full, masked, time, x) + bias) / temperature
        inside = _nucleus(guided.softmax(-1), settings.top_p)
        if settings.mix == "x0":  # Guide the guesses, then step back (Eq. 4.6).
            dense = _step(_within(guided, inside), x, s, t, schedule, sigma)
        else:  # Step back in each branch, then guide the two steps (Eq. 4.13).
            guesses = (_within(branch / temperature, inside) for branch in (full, masked))
            one, other = ((_step(p, x, s, t, schedule, sigma) + 1e-30).log() for p in guesses)
            dense = guider.guide(one, other, time, x, posteriors=True).exp()
        after = dense.flatten(0, 1).multinomial(1).view_as(x)
        if sigma:
            after[_remasked(full.exp(), x, sigma)] = schedule.tokens
        changed, x = (after != x).any(-1, keepdim=True), after
    return x


def _step(
    p_x0: Tensor, x: Tensor, s: Tensor, t: Tensor, schedule: Schedule, sigma: float
) -> Tensor:
    """p(x_s | x_t). As many more masks are filled in as remasking will add."""
    dense = posterior(p_x0, x, moves(s, t, schedule))
    if not sigma:
        return dense
    share = schedule.masses(t).mask
    extra = (x == schedule.tokens)[..., None] * sigma * (1 - share) / share
    return torch.cat([dense[..., :-1] + extra * p_x0, (dense[..., -1:] - extra).clamp(min=0)], -1)


def _remasked(p_x0: Tensor, x: Tensor, sigma: float) -> Tensor:
    """Which words to mask again: on average a share σ, each in proportion to the doubt in it."""
    is_token = torch.nn.functional.one_hot(x, p_x0.shape[-1] + 1)[..., :-1]
    doubt = ((1.0001 - p_x0) * is_token).sum(-1)
    mean_doubt = doubt.sum(-1, keepdim=True) / is_token.sum((1, 2))[:, None].clamp(min=1)
    return torch.rand_like(doubt) * mean_doubt < sigma * doubt


def _nucleus(probabilities: Tensor, top_p: float) -> Tensor:
    """Which entries are among the fewest likeliest that hold `top_p` of the mass."""
    ranked, order = probabilities.sort(descending=True)
    inside = (ranked.cumsum(-1) - ranked <= top_p) & (ranked > 0)
    return torch.zeros_like(inside).scatter(-1, order, inside)


def _within(log_p: Tensor, inside: Tensor) -> Tensor:
    return log_p.masked_fill(~inside, -torch.inf).softmax(-1)
