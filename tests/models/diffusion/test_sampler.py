import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from captionlab import UserError
from captionlab.data.text import PAD, UNKNOWN
from captionlab.models.diffusion.orders import ORDERS, remask_chances
from captionlab.models.diffusion.schedules import cosine
from captionlab.models.drawing import truncate
from captionlab.models.guidance import Guider
from captionlab.models.noise import Noise
from captionlab.models.settings import Settings
from tests.plain_sampler import reference_sample
from tests.tiny import tiny_network

CODES = torch.tensor([[1, 4, 6, 3]])
JOINT = torch.tensor([[0.45, 0.0, 0.05], [0.0, 0.3, 0.0], [0.0, 0.05, 0.15]])


def oracle(xt, t):
    """The exact logits of x_0 for pairs of the three words that are drawn from `JOINT`."""
    time, seen = t[0, 0], xt[:, 0, :, None]
    likelihood = torch.where(seen == 5, 1.0, (seen == torch.arange(2, 5)) * (1 - time) + time / 50)
    joint = JOINT * likelihood[:, 0, :, None] * likelihood[:, 1, None, :]
    words = torch.stack([joint.sum(2), joint.sum(1)], 1)
    return torch.nn.functional.pad(words, (2, 0)).clamp(min=1e-30).log()[:, None]


def noise(rows):
    return Noise((row,) for row in range(rows))


def run(network, rows=1, record=False, **changes):
    return network.sample(CODES.expand(rows, -1), Settings(**changes), noise(rows), record)


def counts(pairs, size):
    return (pairs[:, 0] * size + pairs[:, 1]).bincount(minlength=size**2)


def oracle_shares(noise_at=lambda t: t, **changes):
    network = tiny_network(timed=True)
    network.denoiser.forward = lambda xt, t, *others: oracle(xt, noise_at(t))
    decoded = run(network, 4000, top_p=1, **changes)
    return counts(torch.stack([d.tokens for d in decoded]) - 2, 3).view(3, 3) / 4000


@pytest.mark.parametrize("mix", ["x0", "posterior"])
def test_the_sampler_recovers_a_known_distribution(mix):
    assert torch.allclose(oracle_shares(steps=100, mix=mix), JOINT, atol=0.025)


def test_another_schedule_recovers_it_too():
    assert torch.allclose(oracle_shares(cosine, schedule="cosine", steps=100), JOINT, atol=0.025)


def test_one_step_draws_the_positions_independently():
    independent = JOINT.sum(1)[:, None] * JOINT.sum(0)
    assert torch.allclose(oracle_shares(steps=1), independent, atol=0.025)


def p_value(first, second):
    table = torch.stack([counts(first, 5), counts(second, 5)])
    return chi2_contingency(table[:, table.sum(0) >= 10].numpy()).pvalue


@pytest.mark.parametrize(
    "changes",
    [
        {"guidance": "masked-contrast", "gamma": 2.5, "mask_rate": 0.5, "top_p": 0.86},
        {"guidance": "masked", "gamma": 1.5, "mask_rate": 0.5, "redraw": "every-step"},
        {"guidance": "classifier-free", "gamma": 2.5, "top_p": 1.0},
        {"guidance": "masked", "gamma": 1.5, "mask_rate": 0.5, "mix": "posterior", "top_p": 1.0},
        {"guidance": "classifier-free", "gamma": 2.5, "mix": "posterior", "top_p": 0.86},
        {"guidance": "plausible", "gamma": 3, "mask_rate": 0.75, "mask": "salient"},
        {"guidance": "once", "gamma": 3, "mask_rate": 1, "temperature": 0.6, "steps": 3},
        {"guidance": "interval", "gamma": 3, "mask_rate": 1, "schedule": "cosine", "steps": 3},
    ],
)
def test_the_fast_sampler_draws_as_the_plain_one_does(changes):
    changes = {"steps": 12} | changes
    network, codes, how = tiny_network(), CODES.expand(2000, -1), Settings(**changes)
    fast = torch.stack([d.tokens for d in run(network, 2000, **changes)])
    assert p_value(fast, reference_sample(network, codes, how)) > 0.001
    # The same test does tell guided from unguided sampling.
    assert p_value(fast, reference_sample(network, codes, how.replace(guidance="none"))) < 1e-6


@pytest.mark.parametrize("mix", ["x0", "posterior"])
def test_remasking_draws_as_the_plain_sampler_does(own_tables, mix):
    """The built-in η moves two positions too little for a test to see, so this one is larger."""
    ORDERS.add("restless", ORDERS["remask"].function, remask=0.6)
    network, codes = tiny_network(), CODES.expand(2000, -1)
    network.denoiser.text.tokens.mul_(4)  # Words now depend on each other.
    changes = {"order": "restless", "steps": 6, "mix": mix, "top_p": 1}
    fast, how = torch.stack([d.tokens for d in run(network, 2000, **changes)]), Settings(**changes)
    assert p_value(fast, reference_sample(network, codes, how)) > 0.001
    assert p_value(fast, reference_sample(network, codes, how.replace(order="random"))) < 1e-4


def test_guidance_follows_the_equations():
    full, masked = torch.tensor([0.8, 0.2]), torch.tensor([0.5, 0.5])

    def mixed(mode):
        return Guider(mode, 2).guide(full.log(), masked.log(), 1, None).exp()[0].item()

    assert mixed("none") == pytest.approx(0.8)
    assert mixed("masked") == pytest.approx(0.2)
    assert mixed("masked-contrast") == mixed("classifier-free") == pytest.approx(16 / 17)


def test_the_cut_off_and_the_interval_follow_their_equations():
    full, masked = torch.tensor([0.6, 0.35, 0.05]), torch.tensor([0.6, 0.39, 0.01])

    def mixed(mode, t):
        return Guider(mode, 2).guide(full.log(), masked.log(), t, None).exp()

    odds = full**2 / masked
    assert torch.allclose(mixed("interval", 0.5), odds / odds.sum())
    assert torch.allclose(mixed("interval", 0.1), full) and torch.allclose(
        mixed("interval", 1), full
    )
    odds[2] = 0  # 0.05 is less than a tenth of 0.6
    assert torch.allclose(mixed("plausible", 0.5), odds / odds.sum())


def test_once_keeps_the_chance_of_padding_and_does_not_reward_a_word_twice():
    full, masked = torch.tensor([0.2, 0.01, 0.4, 0.39]), torch.tensor([0.6, 0.001, 0.1, 0.299])
    both = (branch.log().expand(1, 2, 4) for branch in (full, masked))
    found = Guider("once", 2).guide(*both, 1, torch.tensor([[2, 4]])).exp()[0]
    for position, third in enumerate([0.4**2 / 0.1, 0.4]):  # That word stands at position 0.
        words = torch.tensor([0, third, 0.39**2 / 0.299])
        assert torch.allclose(found[position], torch.tensor([0.2, *(0.8 * words / words.sum())]))


def test_temperature_is_a_power_of_the_probabilities():
    p = torch.tensor([0.6, 0.3, 0.1])
    assert torch.allclose(truncate(p, 1, 0.5), torch.tensor([36, 9, 1]) / 46)
    assert torch.allclose(truncate(p, 0.95, 0.5), torch.tensor([0.8, 0.2, 0]))
    assert truncate(p, 1, 0).tolist() == truncate(p, 1, 1e-9).tolist() == [1, 0, 0]


def test_guided_posteriors_give_the_step_that_dense_matrices_give():
    """Eq. 4.13 for the first of two steps, from Eq. 4.3's matrices and Bayes' rule."""
    network, gamma = tiny_network(length=1), 1.8
    size = len(network.vocabulary)

    def marginal(t):  # row x_0, column x_t; the last is [MASK]
        rows = torch.eye(size + 1) * (1 - t)
        rows[:, :size] += 0.1 * t / size
        rows[:, size] += 0.9 * t
        rows[size] = torch.eye(size + 1)[size]
        return rows

    into_mask = (marginal(0.5).inverse() @ marginal(1.0))[:, size]
    given_x0 = (marginal(0.5) * into_mask / marginal(1.0)[:, size:])[:size]

    def step(hidden):
        read = network.denoiser.read
        picture = read(read.embed_codes(CODES), torch.full((1, 4), hidden))
        zero = torch.zeros(1, 1).long()
        logits = network.denoiser(torch.tensor([[[size]]]), zero + 1.0, zero, picture).flatten()
        logits[[PAD, UNKNOWN]] = -torch.inf
        return logits.softmax(0) @ given_x0

    expected = step(True) ** gamma * step(False) ** (1 - gamma)
    how = {"guidance": "masked", "gamma": gamma, "mask_rate": 1, "top_p": 1, "mix": "posterior"}
    decoded = run(network, 6000, record=True, steps=2, start=(size,), **how)
    shares = torch.stack([d.frames.tokens[1, 0] for d in decoded]).bincount() / 6000
    assert torch.allclose(shares, expected / expected.sum(), atol=0.02)
    assert not torch.allclose(shares, step(False), atol=0.05)


@pytest.mark.parametrize(
    ("changes", "masked"),
    [({}, 0.5), ({"order": "remask"}, 0.5), ({"schedule": "cosine"}, 0.5**0.5)],
)
def test_the_share_masked_half_way_is_the_schedule_s(changes, masked):
    network = tiny_network(length=8, final_mask=1.0, final_replace=0.0)
    decoded = run(network, 300, record=True, steps=60, **changes)
    masks = torch.stack([d.frames.tokens for d in decoded]) == network.vocabulary.mask_id
    assert masks[:, 30].float().mean() == pytest.approx(masked, abs=0.035)
    assert (masks[:, 1:] & ~masks[:, :-1]).any() == ("order" in changes)


def test_remasking_takes_the_unsure_words():
    confidence, written = torch.tensor([[1.0, 0.8, 0.4, 0.0]]), torch.tensor([[1, 1, 1, 0]]).bool()
    chances = remask_chances(confidence, written, 0.1)
    assert torch.allclose(chances, torch.tensor([0, 0.075, 0.225, 0]), atol=1e-3)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(size=st.integers(1, 80), top_p=st.floats(0, 0.99), seed=st.integers(0, 99))
def test_truncation_keeps_the_smallest_set_with_the_mass(size, top_p, seed):
    p = torch.rand(size, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    p, kept = p / p.sum(), []
    for index in p.argsort(descending=True).tolist():
        if not kept or p[kept].sum() < top_p:
            kept.append(index)
    assert truncate(p, top_p).nonzero()[:, 0].tolist() == sorted(kept)


@pytest.mark.parametrize("order", list(ORDERS))
@pytest.mark.parametrize("steps", [1, 3, 40])
def test_any_number_of_steps_leaves_no_mask(order, steps):
    network = tiny_network(length=8)
    for decoded in run(network, 20, record=True, steps=steps, order=order):
        frames = decoded.frames
        assert len(frames.tokens) == steps + 1
        assert torch.equal(frames.tokens[-1], decoded.tokens)
        assert not {UNKNOWN, network.vocabulary.mask_id} & set(decoded.tokens.tolist())
        assert (frames.confidence[frames.tokens == network.vocabulary.mask_id] == 0).all()


def test_left_to_right_unmasks_in_that_order():
    network = tiny_network(length=8, final_mask=1.0, final_replace=0.0)
    frames = run(network, record=True, steps=30, order="left-to-right")[0].frames
    masked = (frames.tokens == network.vocabulary.mask_id).int()
    assert (masked.diff(dim=1) >= 0).all()
    assert len(masked.sum(1).unique()) > 4


def test_the_network_runs_only_after_a_change():
    (decoded,) = run(tiny_network(length=6), record=True, guidance="masked-contrast", gamma=2)
    changes = (decoded.frames.tokens[:-1].diff(dim=0) != 0).any(1)
    assert decoded.passes == 1 + changes.sum() < 30
    assert run(tiny_network(length=6, timed=True))[0].passes == 100


def test_a_tolerance_saves_passes_only_on_foreseen_changes():
    network = tiny_network(length=6, final_mask=1.0, final_replace=0.0)
    unsure = [run(network, tolerance=tolerance)[0].passes for tolerance in (0, 0.1)]
    network.denoiser.text.prior[2] = 30
    assert unsure[0] == unsure[1] > 4
    assert run(network, tolerance=0.1)[0].passes == 1


def test_the_image_mask_has_the_asked_rate_and_holds_the_painted_codes():
    how = {"guidance": "masked", "mask_rate": 0.3, "redraw": "every-step", "hidden": (2,)}
    masks = run(tiny_network(), record=True, steps=400, **how)[0].frames.image_mask[1:]
    assert masks[:, 2].all()
    assert masks[:, [0, 1, 3]].float().mean() == pytest.approx(0.3, abs=0.04)


def test_a_painted_code_is_hidden_from_both_branches():
    network, how = tiny_network(length=6), Settings(guidance="masked-contrast", gamma=3, top_p=1)

    def beliefs(codes, hidden):
        decoded = network.sample(torch.tensor([codes]), how.replace(hidden=hidden), noise(1), True)
        return decoded[0].frames.probabilities

    assert torch.equal(beliefs([1, 4, 6, 3], (1,)), beliefs([1, 7, 6, 3], (1,)))
    assert not torch.equal(beliefs([1, 4, 6, 3], (0,)), beliefs([1, 7, 6, 3], (0,)))


def test_a_template_keeps_its_words_and_fills_each_blank_with_one():
    network = tiny_network(("red", "blue", "bird", ","), length=6)
    for decoded in run(network, 30, template="Red ___ bird ___", top_p=1):
        first, second, third, fourth = network.vocabulary.decode(decoded.tokens).split()
        assert (first, third) == ("red", "bird")
        assert {second, fourth} <= {"red", "blue", "bird"}
    assert any(d.tokens[1] != PAD for d in run(network, 30, template="red ...", top_p=1))


def test_a_pinned_word_is_never_cut_off_by_padding():
    network = tiny_network(length=6)
    for decoded in run(network, 30, pins=[(3, "blue")], top_p=1):
        assert network.vocabulary.decode(decoded.tokens).split()[3] == "blue"


def test_a_branch_starts_from_the_given_step():
    network = tiny_network(length=4)
    frames = run(network, record=True, start=(2, 5, 3, 5), start_step=60)[0].frames
    assert frames.tokens[0].tolist() == [2, 5, 3, 5]
    assert len(frames.tokens) == 41


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"template": "a"}, "does not know the word “a”"),
        ({"template": "bleu ___"}, "Near matches: blue"),
        ({"template": "___ ___ ___"}, "3 words; this model writes 2"),
        ({"pins": [(2, "red")]}, "below 2"),
        ({"pins": [(0, "red bird")]}, "takes 2 positions, and a pin fills one"),
        ({"pins": [(0, "")]}, "has no word in it"),
        ({"pins": [(0, "[PAD]"), (1, "red")]}, "after the end"),
        ({"start": (2, 99)}, "2 token ids"),
    ],
)
def test_bad_constraints_are_named(changes, message):
    with pytest.raises(UserError, match=message):
        run(tiny_network(), **changes)
