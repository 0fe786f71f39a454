"""The closed forms against products of the dense transition matrices of Eq. 4.3."""

from functools import reduce

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from captionlab.models.diffusion.loss import apply_loss
from captionlab.models.diffusion.method import (
    Noised,
    Schedule,
    corrupt,
    moves,
    posterior,
    prior,
    step_back,
    stratified_steps,
)

K, T = 4, 10


def one_step_matrices(mask=0.9, replace=0.1):
    """Q_1 … Q_T, worked out from the cumulative masses as the thesis does."""
    matrices = []
    for t in range(1, T + 1):
        kept_before, kept = (1 - (mask + replace) * step / T for step in (t - 1, t))
        alpha = max(kept, 0) / kept_before
        gamma = 1 - (1 - mask * t / T) / (1 - mask * (t - 1) / T)
        q = torch.zeros(K + 1, K + 1, dtype=torch.float64)
        q[:K, :K] = (1 - alpha - gamma) / K + alpha * torch.eye(K, dtype=torch.float64)
        q[:K, K], q[K, K] = gamma, 1
        matrices.append(q)
    return matrices


def product(matrices):
    return reduce(torch.matmul, matrices, torch.eye(K + 1, dtype=torch.float64))


def bayes(matrices, s, t, xt, x0):
    joint = product(matrices[:s])[x0] * product(matrices[s:t])[:, xt]
    return joint / joint.sum()


def at(step):
    return torch.tensor(step / T, dtype=torch.float64)


def shares(tokens):
    return tokens.bincount(minlength=K + 1).double() / len(tokens)


def uniform(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("t", [1, 4, T])
def test_corrupt_draws_the_dense_marginal(t):
    xt = corrupt(torch.full((40_000,), 2), at(t), Schedule(K), uniform(40_000, 2))
    assert torch.allclose(shares(xt), product(one_step_matrices()[:t])[2], atol=0.008)


def test_the_prior_is_the_last_marginal():
    drawn = prior(Schedule(K), uniform(40_000, 2))
    assert torch.allclose(shares(drawn), product(one_step_matrices())[0], atol=0.006)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    span=st.lists(st.integers(0, T), min_size=2, max_size=2, unique=True).map(sorted),
    xt=st.integers(0, K),
    weights=st.lists(st.floats(0.01, 1), min_size=K, max_size=K),
    ends=st.sampled_from([(0.9, 0.1), (0.5, 0.5), (0.6, 0.2)]),
)
def test_the_posterior_is_bayes_rule_across_any_span(span, xt, weights, ends):
    (s, t), matrices = span, one_step_matrices(*ends)
    p_x0 = torch.tensor(weights, dtype=torch.float64) / sum(weights)
    expected = sum(p * bayes(matrices, s, t, xt, x0) for x0, p in enumerate(p_x0))
    found = posterior(p_x0, torch.tensor(xt), moves(at(s), at(t), Schedule(K, *ends)))
    assert torch.allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("xt", [1, 2, K])
@pytest.mark.parametrize(("s", "t"), [(0, 3), (4, 5), (2, 9), (7, T)])
def test_step_back_draws_the_dense_posterior(s, t, xt):
    chances, many = moves(at(s), at(t), Schedule(K)).float(), torch.ones(40_000, dtype=torch.long)
    drawn = step_back(many * xt, many * 2, chances, Schedule(K), uniform(40_000, 3))
    assert torch.allclose(shares(drawn), bayes(one_step_matrices(), s, t, xt, 2), atol=0.008)


def test_without_replacement_a_written_token_stays():
    chances = moves(torch.tensor(0.3), torch.tensor(0.6), Schedule(K, 1.0, 0.0))
    found = posterior(torch.full((2, K), 1 / K), torch.tensor([1, K]), chances)
    assert torch.allclose(found, torch.tensor([[0, 1, 0, 0, 0], [0.125] * K + [0.5]]))


@pytest.mark.parametrize("t", [1, 6, T])
def test_the_loss_is_the_dense_kl_and_the_cross_entropy(t):
    logits, matrices = uniform(3, K).double() * 4, one_step_matrices()
    x0, xt = torch.tensor([0, 1, 2]), torch.tensor([0, 3, K])
    expected = []
    for row, clean, noisy in zip(logits.softmax(-1), x0, xt, strict=True):
        true = bayes(matrices, t - 1, t, noisy, clean)
        model = sum(p * bayes(matrices, t - 1, t, noisy, k) for k, p in enumerate(row))
        expected.append((true * (true / model).log())[true > 0].sum())
    noised = Noised(x0, xt, at(t - 1), at(t), Schedule(K), weight=0.5)
    loss, kl, cross_entropy = apply_loss("thesis", logits, noised).values()
    assert loss == pytest.approx(kl + apply_loss("cross-entropy", logits, noised)["loss"])
    assert kl.item() == pytest.approx(sum(expected).item() / 3)
    assert cross_entropy == pytest.approx(torch.nn.functional.cross_entropy(logits, x0))


def test_stratified_steps_are_uniform_and_spread():
    steps = stratified_steps(uniform(5000, 1), 5, T)
    assert torch.allclose(steps[:, 0].bincount()[1:] / 5000, torch.tensor(1 / T), atol=0.015)
    assert all(sorted((row - 1) // 2) == list(range(5)) for row in steps[:50].numpy())
