"""Which settings act on a model."""

import random

import pytest

from captionlab.models.settings import Settings
from tests.models.test_format_2 import PHOTOS, load

VALUES = {
    "guidance": ["none", "classifier-free", "masked", "masked-contrast", "once"],
    "gamma": [0, 1, 3],
    "mask_rate": [0, 0.5, 1],
    "mask": ["scattered", "salient", "region"],
    "top_p": [0, 0.5, 1],
    "temperature": [0, 1],
    "sampler": ["thesis", "surest", "threshold", "block", "maskgit"],
    "steps": [3, 5],
    "order": ["random", "confidence"],
    "mix": ["x0", "posterior"],
    "redraw": ["on-change", "every-step"],
    "search": ["greedy", "nucleus", "beam"],
    "beams": [1, 3],
    "seed": [0, 1],
}


@pytest.mark.parametrize("name", ["untimed", "autoregressive"])
def test_a_setting_that_is_not_said_to_act_changes_no_caption(name):
    model, chooser = load(name), random.Random(0)

    def captions(seed, **values):
        return [result.caption for result in model.generate(PHOTOS[:1], Settings(**values), seed)]

    for _ in range(30):
        values = {key: chooser.choice(choices) for key, choices in VALUES.items()}
        acting = Settings(**{k: v for k, v in values.items() if k != "seed"}).acting(model.kind)
        idle = chooser.choice([key for key in VALUES if key not in acting])
        for key in {idle, "seed"} - set(acting):
            other = chooser.choice([value for value in VALUES[key] if value != values[key]])
            assert captions(**values | {key: other}) == captions(**values), (key, values)


def test_the_seed_acts_on_a_beam_under_a_random_mask_and_not_under_the_salient_one():
    beam = Settings(search="beam", guidance="masked-contrast", gamma=3, mask_rate=0.5)
    assert "seed" in beam.acting("autoregressive")
    assert "seed" not in beam.replace(mask="salient").acting("autoregressive")
    assert "seed" not in beam.replace(gamma=1).acting("autoregressive")
