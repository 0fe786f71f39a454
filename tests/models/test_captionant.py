import math
from collections import Counter

import pytest
import torch
import torch.nn.functional as F
from scipy import stats

from captionlab.data.text import PAD, UNKNOWN, WordVocabulary
from captionlab.models.captionant.blocks import DependencyFeedForward
from captionlab.models.captionant.config import CaptionAntConfig
from captionlab.models.captionant.discriminator import Discriminator
from captionlab.models.captionant.generator import Modulation, truncated_normal
from captionlab.models.captionant.losses import (
    contrast,
    lipschitz_penalty,
    nearest_caption,
    reconstruction,
)
from captionlab.models.captionant.mapper import corrupt, gaussian_kl
from captionlab.models.captionant.network import CaptionAntNetwork
from captionlab.models.network import Batch
from captionlab.models.noise import Noise
from captionlab.models.settings import Settings

# Three ways to say one thing, whose words a model that sees only the marginals will mix.
TEMPLATES = ("a {} bird sits", "a bird in {}", "one {} in flight")
COLOURS = ("red", "blue")
SENTENCES = [[template.format(colour) for template in TEMPLATES] for colour in COLOURS]
VOCABULARY = WordVocabulary().grown([s for group in SENTENCES for s in group], 1)
TOKENS = torch.tensor([[VOCABULARY.encode(s, 5) for s in group] for group in SENTENCES])
SMALL = CaptionAntConfig(
    length=5,
    heads=2,
    word_size=8,
    feature_size=8,
    noise_size=4,
    width=32,
    blocks=1,
    mapper_width=16,
    discriminator_width=32,
    discriminator_blocks=1,
    pretraining_steps=100,
)


def tiny(build=CaptionAntNetwork, **changes):
    torch.manual_seed(0)
    return build(SMALL.replace(**changes), VOCABULARY, torch.randn(2, 4), grid=2)


def toy_batch(photos=8, captions=4):
    """A photo is all code 0 (red) or all code 1 (blue)."""
    colour = torch.arange(photos) % 2
    tokens = TOKENS[colour[:, None], torch.randint(3, (photos, captions))]
    shares = F.one_hot(TOKENS, len(VOCABULARY)).amax(2).float().mean(1)[colour]
    codes = colour[:, None].expand(-1, 4)
    return Batch(codes, codes < 0, tokens, torch.zeros_like(tokens[..., 0]), shares)


def noise(rows, seed=0):
    return Noise((seed, row) for row in range(rows))


@torch.no_grad()
def sample(network, codes, seed=0, record=False, **settings):
    return network.sample(codes, Settings(**settings), noise(len(codes), seed), record)


def trained(steps, **changes):
    network, rates = tiny(**changes), {"mapper": 2e-2, "generator": 3e-4}
    optimisers = {
        phase: torch.optim.Adam(group, rates.get(phase, 3e-3), (0.5, 0.9), fused=True)
        for phase, group in network.parameter_groups().items()
    }
    stream = noise(8)
    for step in range(steps):
        batch = toy_batch()
        for phase in network.phases(step, 10 * steps):
            optimisers[phase].zero_grad()
            network.losses(batch, stream, phase)["loss"].backward()
            optimisers[phase].step()
    return network


def captions_of(network, colour):
    drawn = sample(network, torch.full((100, 4), colour), truncation=2)
    return Counter(VOCABULARY.decode(d.tokens) for d in drawn)


def test_the_gan_writes_whole_sentences_where_likelihood_mixes_them():
    gan, likelihood = trained(400, warm_start_steps=200), trained(200, objective="likelihood")
    for colour, sentences in enumerate(SENTENCES):
        counts = [captions_of(gan, colour)[s] for s in sentences]
        assert sum(counts) >= 75 and min(counts) >= 5
        assert sum(captions_of(likelihood, colour)[s] for s in sentences) <= 25


def test_the_adversarial_loss_alone_teaches_the_colours():
    gan = trained(250, lambda_r=0, lambda_g=0)
    for colour, name in enumerate(COLOURS):
        named = [
            set(caption.split()) & {*COLOURS} for caption in captions_of(gan, colour).elements()
        ]
        assert named.count({name}) >= 75


def test_dffn_follows_its_formula():
    torch.manual_seed(0)
    dffn, x = DependencyFeedForward(4, 2), torch.randn(1, 3, 4)
    s = [torch.zeros(8), *F.gelu(dffn.up(x[0]))]
    expected = [dffn.previous.weight @ s[i] + dffn.current(s[i + 1]) for i in range(3)]
    assert torch.allclose(dffn(x)[0], torch.stack(expected), atol=1e-6)


def test_the_mapper_masks_or_replaces_its_share_of_words():
    torch.manual_seed(0)
    seen = corrupt(torch.zeros(50_000, dtype=torch.long), 0.3, 1000, torch.rand(50_000, 2))
    assert (seen == 1000).float().mean() == pytest.approx(0.24, abs=0.01)
    assert (seen % 1000 != 0).float().mean() == pytest.approx(0.06, abs=0.01)


def test_the_kl_term_matches_torch():
    mean, log_std = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0))
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(mean, log_std.exp()), normal(0, 1))
    assert torch.allclose(gaussian_kl(mean, log_std), expected.sum(-1), atol=1e-5)


@pytest.mark.parametrize("limit", [0.2, 1.0, 3.0])
def test_truncated_noise_matches_scipy(limit):
    uniform = torch.linspace(0, 0.999, 50)
    expected = stats.truncnorm.ppf(uniform, -limit, limit)
    assert truncated_normal(uniform, limit).tolist() == pytest.approx(expected, abs=1e-3)


def test_the_constraints_match_sums_done_by_hand():
    scores = torch.tensor([[[1.0], [0.0], [0.5]]])
    assert contrast(scores, 0.5) == pytest.approx(
        -0.5 * math.log(1 / (1 + 1 / math.e + math.e**-2))
    )
    target, hint = torch.tensor([[3.0, 4.0]]), torch.tensor([[2.0, 0.0, 0.0]])
    assert reconstruction(target, 0 * target, hint, 0.5) == 25 + 0.5 * 4


@pytest.mark.parametrize(("slope", "penalty"), [(0.5, 0.0), (3.0, 4.0)])
def test_only_slopes_above_one_are_penalised(slope, penalty):
    found = lipschitz_penalty(lambda x: slope * x[..., 0].mean(-1), torch.zeros(2, 9, 4))
    assert found == pytest.approx(penalty)


@pytest.mark.parametrize(("structure", "candidates"), [("A", 2), ("B", 3)])
def test_unpaired_scores_equal_scoring_each_pair_alone(structure, candidates):
    torch.manual_seed(0)
    judge = Discriminator(SMALL.replace(structure=structure))
    words, features = torch.randn(3, 2, 5, 8), torch.randn(3, 2, 8)
    scores = judge(words, features, unpaired=True)
    assert scores.shape == (3, candidates, 2)
    for image in range(3):
        for offset in range(candidates):
            alone = judge(words[None, (image + offset) % 3], features[None, image])
            assert torch.allclose(scores[image, offset], alone[0, 0], atol=1e-5)


def test_the_nearest_caption_is_the_one_with_the_lowest_cross_entropy():
    torch.manual_seed(0)
    logits, captions = 3 * torch.randn(4, 5, 7), torch.randint(7, (20, 5))
    lowest = [min(F.cross_entropy(row, caption) for caption in captions) for row in logits]
    assert nearest_caption(logits, captions) == pytest.approx(sum(lowest) / 4)


@pytest.mark.parametrize(("steps", "lengths"), [(900, (100, 200, 600)), (60, (10, 20, 30))])
def test_at_least_half_of_a_run_is_adversarial(steps, lengths):
    network = tiny(warm_start_steps=200)
    last_phases = Counter(network.phases(step, steps)[-1] for step in range(steps))
    assert last_phases == dict(zip(("mapper", "warm_start", "generator"), lengths, strict=True))


def test_the_discriminator_is_causal():
    torch.manual_seed(0)
    blocks, h = Discriminator(SMALL).blocks, torch.randn(1, 5, 32)
    changed = torch.cat([h[:, :3], torch.randn(1, 2, 32)], 1)
    same = torch.isclose(blocks(h), blocks(changed), atol=1e-5).all(-1)
    assert same.tolist() == [[True, True, True, False, False]]


@pytest.mark.parametrize(
    ("kind", "maps", "different"), [("sm", 1, 1), ("pasm", 5, 5), ("light-pasm", 3, 5)]
)
def test_modulations_differ_in_their_maps(kind, maps, different):
    modulation = Modulation(SMALL.replace(modulation=kind))
    s = modulation(torch.randn(1, 12))[0]
    assert modulation.direct.out_features == maps * 32
    assert (len(s), len(s.unique(dim=0))) == (5, different)


SWITCHES = [
    {"feature_ensemble": False},
    {"modulation": "sm"},
    {"modulation": "pasm"},
    {"structure": "A"},
    {"lambda_r": 0},
    {"lambda_n": 1},
    {"lambda_d": 0},
    {"lambda_g": 0},
    {"objective": "likelihood"},
]


def step_losses(network):
    torch.manual_seed(1)
    batch = toy_batch()
    return [
        network.losses(batch, noise(8), phase)["loss"].item() for phase in network.phases(999, 1000)
    ]


@pytest.mark.parametrize("switch", SWITCHES, ids=str)
def test_each_switch_changes_the_training(switch):
    losses = step_losses(tiny(**switch))
    assert all(map(math.isfinite, losses))
    assert losses != step_losses(tiny())


def test_each_phase_reaches_all_of_its_parameters():
    network = tiny()
    for phase, group in network.parameter_groups().items():
        network.zero_grad()
        network.losses(toy_batch(), noise(8), phase)["loss"].backward()
        assert all(p.grad is not None for p in group), phase


def test_the_target_reaches_the_generator_only_through_its_unmasked_words():
    for rho, words_seen in ((1.0, False), (0.5, True)):
        network = tiny(rho=rho)
        network.losses(toy_batch(), noise(8), "generator")["c_r"].backward()
        assert bool(network.hint.embed.tokens.grad.any()) == words_seen


def test_a_caption_takes_one_pass_and_ends_at_its_first_padding():
    network, calls = tiny(), []
    network.mapper.head.bias.data[[PAD, UNKNOWN]] = torch.tensor([0.7, 9.0])
    network.generator.register_forward_hook(lambda *_: calls.append(1))
    drawn = sample(network, torch.randint(2, (50, 4)), record=True, truncation=3)
    assert len(calls) == 1
    assert any(PAD in d.tokens for d in drawn)
    for d in drawn:
        tokens = d.tokens.tolist()
        assert d.passes == 1
        assert tokens[0] != PAD and UNKNOWN not in tokens
        assert tokens == sorted(tokens, key=lambda token: token == PAD)
        assert d.frames.tokens.tolist() == [[VOCABULARY.mask_id] * 5, tokens]


def test_the_counted_parameters_are_those_that_a_caption_depends_on():
    network = tiny()
    codes = torch.zeros(1, 4, dtype=torch.long)
    (got,) = network.sample(codes, Settings(hidden=(0,)), noise(1), record=True)
    got.frames.confidence.sum().backward()
    used = {p for p in network.parameters() if p.grad is not None}
    assert set(network.captioning_parameters()) == used


def test_noise_matters_unless_it_is_truncated_away():
    network, codes = tiny(), torch.zeros(1, 4, dtype=torch.long)

    def odds(seed, truncation):
        return sample(network, codes, seed, True, truncation=truncation)[0].frames.probabilities

    assert torch.equal(odds(0, 0), odds(1, 0))
    assert not torch.equal(odds(0, 1), odds(1, 1))


def test_a_caption_depends_on_neither_its_batch_nor_its_painted_codes():
    network, codes = tiny(), torch.tensor([[0, 0, 1, 0], [1, 1, 0, 1]])
    together = sample(network, codes, record=True, hidden=(0, 1))[0].frames
    alone = sample(network, torch.tensor([[1, 1, 1, 0]]), record=True, hidden=(0, 1))[0].frames
    assert torch.allclose(together.probabilities, alone.probabilities, atol=1e-5)
