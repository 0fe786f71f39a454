"""The ELBO and the losses, against sums over every noisy caption of a tiny model."""

from itertools import product

import pytest
import torch

import captionlab
from captionlab import UserError
from captionlab.models.diffusion.loss import apply_loss, elbo
from captionlab.models.diffusion.method import Noised, Schedule, corrupt, stutter
from captionlab.ui.photos import GALLERY

K, T, DRAWS = 3, 3, 20_000
X0 = torch.tensor([2, 0])
LOGITS = torch.randn(K + 1, K + 1, 2, K, generator=torch.Generator().manual_seed(0))
NOISY = list(product(range(K + 1), repeat=2))


def denoise(xt, t=None):
    """A model that is a table: each noisy pair of tokens has logits of its own."""
    return LOGITS[xt[..., 0], xt[..., 1]]


def uniform(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(1))


def enumerated(final_mask, final_replace):
    """The exact ELBO and log p(x_0), from Eq. 4.3's matrices and Bayes' rule."""

    def marginal(step):  # row x_0, column x_t
        mask, replace = final_mask * step / T, final_replace * step / T
        rows = torch.eye(K + 1, dtype=torch.float64) * (1 - mask - replace)
        rows += torch.tensor([replace / K] * K + [mask], dtype=torch.float64)
        rows[K] = torch.eye(K + 1)[K]
        return rows

    def kl(p, q):
        return (p * (p / q).log())[p > 1e-12].sum()

    prior = torch.tensor([final_replace / K] * K + [final_mask]) / (final_mask + final_replace)
    bound = -sum(kl(marginal(T)[token], prior) for token in X0)
    chance = prior[:, None] * prior
    for step in range(T, 0, -1):
        early, late = marginal(step - 1), marginal(step)
        one_step, before = early.inverse() @ late, torch.zeros_like(late)
        for pair in NOISY:
            true = [early[:K] * one_step[:, x] / late[:K, x, None] for x in pair]  # row x_0
            guesses = denoise(torch.tensor(pair)).double().softmax(-1)
            model = [guess @ given for guess, given in zip(guesses, true, strict=True)]
            cost = sum(kl(true[i][X0[i]], model[i]) for i in range(2))
            bound -= late[X0[0], pair[0]] * late[X0[1], pair[1]] * cost
            before += chance[pair] * model[0][:, None] * model[1]
        chance = before
    assert chance[:K, :K].sum() == pytest.approx(1)
    return float(bound), float(chance[X0[0], X0[1]].log())


@pytest.mark.parametrize("masses", [(0.9, 0.1), (0.5, 0.3)])
def test_the_elbo_is_the_enumerated_one_and_lies_below_the_likelihood(masses):
    bound, exact = enumerated(*masses)
    found = elbo(denoise, X0.expand(DRAWS, -1), Schedule(K, *masses), uniform(DRAWS, T, 2, 2))
    error = found.std().item() / DRAWS**0.5
    assert found.mean().item() == pytest.approx(bound, abs=3 * error)
    assert error < 0.02 and bound < exact - 0.05


def test_under_masks_alone_mdlm_s_loss_is_the_negative_elbo_of_a_token():
    schedule, numbers = Schedule(K, 1.0, 0.0), uniform(50, T, 2, 2)
    x0, t = X0.expand(50, T, -1), torch.arange(1, T + 1)[:, None] / T
    xt = corrupt(x0, t, schedule, numbers)
    loss = apply_loss("mdlm", denoise(xt), Noised(x0, xt, t - 1 / T, t, schedule))["loss"]
    assert torch.isclose(loss, -elbo(denoise, x0[:, 0], schedule, numbers).mean() / 2, rtol=1e-4)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda logits, noised: logits.sum(-1), "a float32 tensor of the shape"),
        (lambda logits, noised: {"total": logits.sum()}, "{total: a float32"),
        (lambda logits, noised: logits.sum() * torch.nan, ".* that holds NaN"),
        (lambda logits, noised: logits.sum().detach(), ".* this one is detached"),
    ],
)
def test_a_faulty_loss_is_named(own_tables, function, message):
    captionlab.register("loss", "bad", function)
    with pytest.raises(UserError, match=f"The loss bad returned {message}"):
        apply_loss("bad", LOGITS.clone().requires_grad_(), None)


def test_a_stutter_copies_one_to_three_words_from_just_beside_them():
    x0 = torch.tensor([*range(2, 10), 0, 0, 0, 0]).expand(2000, -1)
    noisy = stutter(x0, torch.full_like(x0, 99), 0.4, uniform(2000, 4))
    changed = noisy != 99
    assert 0.3 < changed.any(1).float().mean() < 0.4  # At the edges there may be nothing to copy.
    assert set(changed.sum(1).tolist()) == {0, 1, 2, 3}
    shifts = (noisy - 2 - torch.arange(12))[changed]
    assert set(shifts.tolist()) == {-3, -2, -1, 1, 2, 3}


@pytest.mark.parametrize("name", ["mc-diffusion", "autoregressive"])
def test_a_caption_is_likelier_for_its_own_photo(name):
    model = captionlab.load(name)
    black, other = (model.encoder.encode(GALLERY / f"{n}.jpg") for n in ("blackbird", "lark"))
    caption = "this bird is black with an orange beak"
    own, strange = (model.log_likelihood(photo, caption, steps=10) for photo in (black, other))
    assert strange + 2 < own < 0
    with pytest.raises(UserError, match="has 80 tokens"):
        model.log_likelihood(black, f"{caption} " * 10)
