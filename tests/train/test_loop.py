"""A run learns, and records its metrics, checkpoints and plugins."""

import hashlib
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import captionlab
from captionlab import UserError
from captionlab.cli import main
from captionlab.data.layouts import load_dataset
from captionlab.evaluation.metrics.references import quick_scores
from captionlab.subject import Subject
from captionlab.subjects.birds.locator import load_locator
from captionlab.train.loop import train
from captionlab.train.recipe import load_recipe
from captionlab.train.run import RunFolder
from captionlab.train.task import Validation
from captionlab.train.tasks.captioner import CaptionerTask
from tests.made_up import make_cub
from tests.quick_runs import arguments, losses, quick


def test_a_run_holds_its_recipe_metrics_checkpoints_and_board(unbroken):
    assert [step for step, _ in losses(unbroken)] == list(range(1, 13))
    assert unbroken.recipe().model["width"] == 16
    assert unbroken.info()["versions"]["captionlab"] == captionlab.__version__
    assert [r["step"] for r in unbroken.metrics() if r.get("samples")] == [6, 12]
    assert captionlab.load(unbroken.folder / "last").config.length == 10
    board = EventAccumulator(str(unbroken.folder / "tensorboard")).Reload()
    logged = [event.value for event in board.Scalars("train/loss")]
    assert logged == pytest.approx([loss for _, loss in losses(unbroken)])


def test_a_model_learns_the_colours_of_the_shapes(shapes, tmp_path):
    longer = [f"train.{key}=400" for key in ("steps", "save_every", "validate_every")]
    human = ["data.consensus=0", "sampling.style=human"]
    run = quick(shapes, tmp_path, *longer, *human, "model.width=32", "train.batch_size=8")
    model, samples = captionlab.load(run.folder), load_dataset(shapes).train
    right = 0
    for sample, photo in zip(samples, model.encoder.encode_samples(samples, False), strict=True):
        _, _, shape = sample.captions[2].split()  # "a red circle"
        settings = model.defaults.replace(template=f"a ___ {shape}", top_p=0.0)
        right += model.generate([photo], settings)[0].caption == sample.captions[2]
    assert right >= 0.6 * len(samples), right  # One of five colours, so chance is 0.2.


def test_a_locator_learns_from_boxes_and_needs_them(shapes, tmp_path):
    recipe = load_recipe("locator", ["train.steps=60", "train.batch_size=4", "train.warmup=5"])
    train(recipe, make_cub(tmp_path / "cub"), tmp_path / "run")
    edges = [record["edges"] for record in RunFolder(tmp_path / "run").metrics()]
    assert sum(edges[-5:]) < sum(edges[:5]) / 2
    assert load_locator(tmp_path / "run").fingerprint != load_locator().fingerprint
    with pytest.raises(UserError, match="learns from boxes"):
        train(recipe, shapes, tmp_path / "other")


def test_a_checkpoint_has_a_card_that_a_copy_keeps(unbroken, shapes, tmp_path):
    card = (unbroken.folder / "last" / "README.md").read_text("utf-8")
    score = unbroken.metrics()[-1]["val"]["score"]
    for told in (
        f"`{shapes.name}`: 20 training",
        f"Quality: a score of {score:.1f} ",
        "steps = 12",
    ):
        assert told in card
    assert str(shapes.parent) not in card
    captionlab.load(unbroken.folder / "last").save(tmp_path)
    assert (tmp_path / "README.md").read_text("utf-8") == card


def test_the_best_is_scored_on_the_captions_that_are_shown(unbroken, shapes):
    val, step = load_dataset(shapes).val, unbroken.kept()["best"]
    model, record = captionlab.load(unbroken.folder), unbroken.metrics()[step - 1]
    captions = [model.caption(sample.path) for sample in val]
    assert [sample["caption"] for sample in record["samples"]] == captions
    scores = quick_scores(captions, [sample.captions for sample in val])
    assert record["val"]["score"] == pytest.approx(scores["cider"])
    assert unbroken.verdict().answer == "too few photos to tell"


def test_one_validation_photo_gives_no_score_and_keeps_the_latest_step(shapes, tmp_path):
    run = quick(shapes, tmp_path, "data.val_limit=1", "train.steps=2", "train.validate_every=1")
    assert ["score" in record["val"] for record in run.validations()] == [False, False]
    assert run.kept() == {"best": 2, "last": 2}
    assert "Quality: not measured." in captionlab.load(tmp_path).card

    run.log({"step": 3, "val": {"score": 0.0, "bleu4": 2.0}})  # as release 0.2.0 wrote it
    run.note(score=Subject.score_help)
    assert run.scores()[-1]["val"] == {"bleu4": 2.0}


@pytest.mark.parametrize("keep, best", [("highest", 10), (load_recipe("thesis").train.keep, 12)])
def test_the_best_is_the_later_of_equals_and_never_from_a_preparing_phase(
    shapes, tmp_path, monkeypatch, keep, best
):
    scores = iter([9.0, 9.0, 2.0, 5.0, 5.0, 1.0])
    monkeypatch.setattr(CaptionerTask, "validate", lambda *_: Validation(next(scores), {}))
    monkeypatch.setattr(CaptionerTask, "verdict", lambda *_: None)
    changes = ["train.validate_every=2", "model.reading_steps=4", f"train.keep={keep}"]
    run = quick(shapes, tmp_path, *changes)
    assert run.kept() == {"best": best, "last": 12}
    # The reading steps come first, and leave the denoising loss out.
    assert ["kl" in record for record in run.metrics()] == [False] * 4 + [True] * 8


def test_a_run_records_its_plugins(shapes, tmp_path, own_tables):
    plugin = Path(__file__).parents[2] / "examples" / "noise_schedule.py"
    changes = arguments(str(shapes), str(tmp_path), "model.schedule=square", "train.steps=1")
    assert main(["train", "--plugin", str(plugin), *changes]) == 0
    assert RunFolder(tmp_path).info()["plugins"] == {
        "files": [{"path": str(plugin), "sha256": hashlib.sha256(plugin.read_bytes()).hexdigest()}],
        "entries": [{"table": "schedule", "name": "square"}],
    }
