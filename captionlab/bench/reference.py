"""Algorithm 2 written plainly: the yardstick for the sampler's speed and for its distribution."""

import torch
from torch import Tensor

from captionlab.models.diffusion.constraints import constraints
from captionlab.models.diffusion.network import DiffusionNetwork
from captionlab.models.diffusion.process import moves, posterior, prior
from captionlab.models.guidance import branch_mask_rate, guide
from captionlab.models.settings import STYLES, Settings


@torch.inference_mode()
def reference_sample(network: DiffusionNetwork, codes: Tensor, settings: Settings) -> Tensor:
    """(B, L) tokens: two whole passes a step, and the posterior over the whole vocabulary."""
    schedule, device = network.schedule, codes.device
    bias = constraints(settings, network.vocabulary, network.length).bias.to(device)
    x = prior(schedule, torch.rand(len(codes), network.length, 2, device=device))
    nothing = hidden = torch.zeros_like(codes, dtype=torch.bool)
    changed = ~nothing[:, :1]
    for step in range(settings.steps, 0, -1):
        s, t = torch.tensor([step - 1, step], device=device) / settings.steps
        fresh = torch.rand(codes.shape, device=device) < branch_mask_rate(settings)
        hidden = torch.where(changed | (settings.redraw == "every-step"), fresh, hidden)
        full, masked = (_pass(network, codes, h, x, t, settings) + bias for h in (nothing, hidden))
        p_x0 = _nucleus(guide(full, masked, settings).exp(), settings.top_p)
        dense = posterior(p_x0, x, moves(s, t, schedule))
        after = dense.flatten(0, 1).multinomial(1).view_as(x)
        changed, x = (after != x).any(-1, keepdim=True), after
    return x


def _pass(
    network: DiffusionNetwork, codes: Tensor, hidden: Tensor, x: Tensor, t: Tensor, how: Settings
) -> Tensor:
    reader = network.denoiser.read
    embedded = torch.where(hidden[..., None], reader.mask, reader.embed(reader.vectors[codes]))
    style = x.new_full((len(x), 1), STYLES.index(how.style))
    logits: Tensor = network.denoiser(
        x[:, None], t.expand(len(x), 1), style, reader.arrange(embedded)
    )
    return logits[:, 0]


def _nucleus(probabilities: Tensor, top_p: float) -> Tensor:
    ranked, order = probabilities.sort(descending=True)
    inside = ranked.cumsum(-1) - ranked <= top_p
    kept = torch.zeros_like(ranked).scatter(-1, order, ranked * inside)
    return kept / kept.sum(-1, keepdim=True)
