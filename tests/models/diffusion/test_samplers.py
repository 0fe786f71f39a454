"""What every sampler gets from its run, and what each built-in one writes of given predictions."""

from types import SimpleNamespace

import pytest
import torch

import captionlab
from captionlab import UserError
from captionlab.models.diffusion.method import Schedule
from captionlab.models.diffusion.samplers import SAMPLERS
from captionlab.models.noise import Noise
from captionlab.models.settings import Settings
from tests.tiny import tiny_network

CODES = torch.randint(8, (6, 4), generator=torch.Generator().manual_seed(0))
M = 99


@pytest.fixture(scope="module")
def network():
    return tiny_network(tuple("abcdefghijkl"), length=8)


def decode(network, rows=range(6), seed=0, **changes):
    noise = Noise((seed, row) for row in rows)
    return network.sample(CODES[list(rows)], Settings(**changes), noise, True)


def steps_of(name, words, chances, uniform=0.5, **arguments):
    """The positions that a sampler writes in each step, if the model never changes its mind."""
    run = SimpleNamespace(start=torch.full((1, len(words)), M), mask=M, pad=0)
    run.length, run.settings = len(words), Settings()
    run.propose = lambda tokens: (torch.tensor([words]), torch.tensor([chances]))
    run.candidates = lambda tokens, count: (torch.stack([x, x], -1) for x in run.propose(tokens))
    run.uniform = lambda length: torch.as_tensor(uniform).expand(1, length)
    history = torch.cat([run.start, *SAMPLERS[name].function(run, **arguments)])
    assert history[-1].tolist() == words
    return [change.nonzero()[:, 0].tolist() for change in history.diff(dim=0)]


def test_threshold_writes_all_sure_words_and_at_least_one():
    found = steps_of("threshold", [2, 3, 4, 5], [0.95, 0.3, 0.9, 0.6], confidence=0.9)
    assert found == [[0, 2], [3], [1]]


def test_block_finishes_each_block_before_the_next():
    chances = [0.1, 0.3, 0.2, 0.4, 0.9, 0.8, 0.5, 0.6]
    found = steps_of("block", [2] * 8, chances, steps=4, block_length=4)
    assert found == [[1, 3], [0, 2], [4, 5], [6, 7]]


@pytest.mark.parametrize("pins", [[], [(1, "a"), (2, "b"), (7, "c")]])
def test_block_takes_as_many_passes_as_steps_or_refuses_them(network, pins):
    how, masks = {"sampler": "block", "block_length": 3, "pins": pins}, 8 - len(pins)
    for steps in range(3, 11):
        assert decode(network, [0], steps=steps, **how)[0].passes == min(steps, masks)
    with pytest.raises(UserError, match="a step for each of its 3 blocks, and has 2"):
        decode(network, [0], steps=2, **how)


def test_maskgit_leaves_a_cosine_of_the_masks_and_its_noise_reorders_them():
    words, chances = [2] * 10, torch.linspace(0.9, 0.5, 10).tolist()
    assert steps_of("maskgit", words, chances, steps=3) == [[0, 1], [2, 3, 4], [5, 6, 7, 8, 9]]
    assert steps_of("maskgit", words, chances, torch.linspace(0.1, 0.9, 10), steps=3)[0] == [8, 9]


def test_surest_keeps_neighbours_and_equal_words_apart_and_ends_the_caption_once_that_is_likely():
    words, chances = [2, 3, 4, 2, 5, 6, 0, 0], [0.9, 0.8, 0.3, 0.7, 0.2, 0.6, 0.45, 0.55]
    found = steps_of("surest", words, chances, steps=3, schedule=Schedule(M), ending=0.5)
    assert found == [[0, 5, 7], [1, 3], [2, 4, 6]]


@pytest.mark.parametrize(
    ("likeliest", "chance", "expected"),
    [([2, 3, 3, 4], 0.5, [2, 3, 9, 4]), ([2, 3, 2, 3], 0.5, [2, 3, 2, 9]), ([2, 2], 0.95, [2, 2])],
)
def test_surest_takes_the_next_word_for_a_repeat_unless_it_is_sure(likeliest, chance, expected):
    run = SimpleNamespace(start=torch.full((1, len(likeliest)), M), mask=M, pad=0)
    run.settings = Settings()
    words = torch.tensor([[[word, 9] for word in likeliest]])
    run.candidates = lambda tokens, count: (words, torch.tensor([chance, 0.04]).expand(words.shape))
    (tokens,) = SAMPLERS["surest"].function(run, 1, Schedule(M))
    assert tokens[0].tolist() == expected


@pytest.mark.parametrize("sampler", list(SAMPLERS))
@pytest.mark.parametrize("guidance", ["once", "interval"])
def test_a_caption_its_passes_and_its_frames_do_not_depend_on_the_batch(network, sampler, guidance):
    how = {"sampler": sampler, "guidance": guidance, "gamma": 2, "steps": 10, "confidence": 0.25}
    together = decode(network, **how)
    for row in (1, 4):
        (alone,) = decode(network, [row], **how)
        assert alone.passes == together[row].passes
        assert torch.equal(alone.frames.tokens, together[row].frames.tokens)
        assert torch.equal(alone.frames.image_mask, together[row].frames.image_mask)
    assert not torch.equal(decode(network, [1], seed=1, **how)[0].tokens, together[1].tokens)


@pytest.mark.parametrize("sampler", list(SAMPLERS))
def test_pins_paint_and_branches_work_with_every_sampler(network, sampler):
    mask = network.vocabulary.mask_id
    start = (mask, 5, *[mask] * 6)
    how = {"pins": [(3, "c")], "hidden": [2], "start": start, "start_step": 6, "steps": 10}
    for decoded in decode(network, sampler=sampler, **how):
        frames = decoded.frames
        assert frames.tokens[0, 1] == 5 and (frames.tokens[:, 3] == 4).all()
        assert frames.image_mask[:, 2].all() and mask not in decoded.tokens
        assert len(frames.tokens) <= 5 or "steps" not in SAMPLERS[sampler].settings


def test_passes_are_the_runs_of_the_network_and_a_frame_is_a_step_that_was_taken(network):
    calls = []
    with network.denoiser.text.norm.register_forward_hook(lambda *_: calls.append(1)):
        (few,), (many,) = (decode(network, [0], sampler="surest", steps=n) for n in (4, 100))
    assert few.passes == 4 < many.passes <= 8 and len(calls) == few.passes + many.passes
    assert many.frames.tokens.diff(dim=0).any(1).tolist() == [True] * many.passes
    assert torch.equal(many.frames.seen[1:], many.frames.tokens[:-1])


def test_a_sampler_of_one_s_own_may_keep_predictions_and_write_in_place(network, own_tables):
    predictions = []

    def leftmost(run, stride: int = 1):
        tokens = run.start
        for first in range(0, tokens.shape[1], stride):
            predictions.append(run.denoise(tokens))
            tokens[:, first : first + stride] = predictions[-1].argmax(-1)[:, first:][:, :stride]
            yield tokens

    captionlab.register("sampler", "leftmost", leftmost)
    (decoded,) = decode(network, [0], sampler="leftmost", stride="3")
    assert (decoded.frames.tokens == network.vocabulary.mask_id).sum(1).tolist() == [8, 5, 2, 0]
    assert decoded.passes == 3 and not torch.equal(predictions[0], predictions[1])
    assert torch.allclose(decoded.frames.confidence[1, :3], predictions[0].exp().amax(-1)[0, :3])


@pytest.mark.parametrize("guidance", ["once", "masked"])  # At γ 1, the second skips the full photo.
def test_the_unguided_prediction_is_the_network_s_own(network, own_tables, guidance):
    found, tokens = [], torch.tensor([[2, 14, 5, 14, 14, 7, 14, 14]])

    def look(run):
        found.extend([run.denoise(tokens, guided=False), run.denoise(tokens)])
        yield run.start.fill_(2)

    captionlab.register("sampler", "look", look)
    how = {"gamma": 1 if guidance == "masked" else 3, "mask_rate": 1, "hold_repeats": "on"}
    assert decode(network, [0], sampler="look", guidance=guidance, **how)[0].passes == 1
    read, zero = network.denoiser.read, torch.zeros(1, 1).long()
    logits = network.denoiser(tokens[None], zero, zero, read(read.embed_codes(CODES[:1])))[0, 0]
    logits[:, 1] = logits[0, 0] = -torch.inf  # [UNK], and an empty caption
    unguided, guided = (log_p[0].exp() for log_p in found)
    assert torch.allclose(unguided, logits.softmax(-1), atol=1e-6)
    assert not torch.allclose(guided, unguided, atol=0.01)


def test_a_sampler_can_mend_another_s_draft_whatever_the_batch(network, own_tables):
    def mend(run):
        tokens = run.draft("threshold", confidence=0.25)
        yield tokens
        tokens[:, 0] = run.mask
        yield run.propose(tokens)[0].where(tokens == run.mask, tokens)

    captionlab.register("sampler", "mend", mend, revises=True)
    how = {"guidance": "masked-contrast", "gamma": 2, "mask_rate": 0.5, "top_p": 1}
    drafts = decode(network, sampler="threshold", confidence=0.25, **how)
    assert len({draft.passes for draft in drafts}) > 1
    for row, mended in enumerate(decode(network, sampler="mend", **how)):
        assert torch.equal(mended.frames.tokens[1], drafts[row].tokens)
        assert mended.passes == drafts[row].passes + 2
        assert torch.equal(decode(network, [row], sampler="mend", **how)[0].tokens, mended.tokens)


def test_options_are_checked_and_kept_like_other_settings():
    settings = Settings(sampler="threshold").replace(confidence="0.5").replace(gamma=2)
    assert Settings.parse(settings.model_dump()).confidence == 0.5
    assert len({settings, settings.replace(confidence=0.6), settings.replace()}) == 2
    for changes, message in [
        ({"confidence": 2}, "confidence should be less than or equal to 1"),
        ({"block_length": 1.5}, "block_length should be a valid integer"),
        ({"confidense": 1}, "no setting confidense. Did you mean confidence"),
        ({"sampler": "best"}, "sampler should be thesis, surest"),
    ]:
        with pytest.raises(UserError, match=message):
            settings.replace(**changes)


def test_a_setting_that_only_another_sampler_reads_chooses_it_unless_one_is_named():
    surest = Settings(sampler="surest")
    assert surest.replace(order="remask").sampler == "thesis"
    assert surest.replace(confidence=0.5).sampler == "threshold"
    assert surest.replace(steps=4, order=None).sampler == "surest"
    assert surest.replace(order="remask", sampler="block").sampler == "block"
