"""What a run starts from: its subject, its tokenizer, its words and an earlier model."""

import shutil
import signal
from pathlib import Path

import pytest
import torch

import captionlab
from captionlab.cli import main
from captionlab.data.layouts import load_dataset
from captionlab.subject import Subject
from captionlab.train.loop import train
from captionlab.train.plan import settled
from captionlab.train.recipe import load_recipe
from captionlab.train.run import RunFolder
from captionlab.train.tasks import resolve
from captionlab.train.tasks.captioner import CaptionerTask
from captionlab.vision.tokenizer import load_tokenizer
from tests.made_up import make_cub, make_dataset
from tests.quick_runs import break_at, quick
from tests.tiny import QUICK


def test_finetuning_keeps_the_old_weights_and_all_of_peoples_words(tmp_path):
    data = make_dataset(tmp_path / "data", photos=8)
    long = "Fjell 0.75 l flask, बोतल" + " and more" * 5
    rows = (f'shape-{number}.jpg,"{long} no{number}"\n' for number in range(8))
    (data / "metadata.csv").write_text("file_name,caption\n" + "".join(rows), "utf-8")
    start = Path(__file__).parents[1] / "fixtures" / "run-format-1" / "last"
    changes = [f"init={start}", "data.birds=false", "train.steps=1", "train.learning_rate=1e-9"]
    train(load_recipe("finetune", changes), data, tmp_path / "run")
    old, new = captionlab.load(start), captionlab.load(tmp_path / "run")
    assert new.vocabulary.tokens[: len(old.vocabulary)] == old.vocabulary.tokens
    for (caption,) in (sample.captions for sample in load_dataset(data).train):
        ids = new.vocabulary.encode(caption, new.config.length)
        assert new.vocabulary.decode(ids) == caption.lower()
    for key, before in old.network.state_dict().items():
        assert torch.allclose(new.network.state_dict()[key][: len(before)], before, atol=1e-3)
    first = RunFolder(tmp_path / "run").info()["before_samples"][0]
    assert first["caption"] == old.caption(data / first["id"])


def test_a_blend_goes_as_far_as_the_validation_loss_falls_and_resumes_alike(
    shapes, unbroken, tmp_path, monkeypatch
):
    def distance(model):
        pairs = zip(model.parameters(), start.parameters(), strict=True)
        return sum((ours - theirs).square().sum() for ours, theirs in pairs).sqrt().item()

    start = captionlab.load(unbroken.folder / "last").network
    changes = [f"init={unbroken.folder / 'last'}", "train.learning_rate=0.01"]
    tuned = quick(shapes, tmp_path / "plain", *changes, "train.blend=false")
    whole_way = distance(captionlab.load(tuned.folder / "last").network)
    blended = quick(shapes, tmp_path / "blended", *changes, "train.blend=true")
    share = blended.metrics()[-1]["val"]["blend"]
    assert share > 0.25  # The start has hardly begun to learn these photos.

    monkeypatch.setattr(
        CaptionerTask, "held_out_loss", lambda _, m: abs(distance(m) / whole_way - 0.3)
    )
    break_at(monkeypatch, 8, lambda found: signal.raise_signal(signal.SIGTERM) or found)
    assert not train(load_recipe("smoke", [*QUICK, *changes, "train.blend=true"]), shapes, tmp_path)
    quarter = captionlab.load(quick(shapes, tmp_path).folder / "last").network
    assert distance(quarter) == pytest.approx(0.25 * whole_way, rel=0.02)


def test_a_refitted_tokenizer_travels_with_its_captioner(shapes, tmp_path):
    changes = ["data.birds=false", "model.codes=32", "train.steps=4", "train.batch_size=2"]
    train(load_recipe("tokenizer", changes), shapes, tmp_path / "vq")
    fingerprint = load_tokenizer(tmp_path / "vq").fingerprint
    quick(shapes, tmp_path / "run", f"data.tokenizer={tmp_path / 'vq'}")
    (tmp_path / "vq").rename(tmp_path / "gone")
    encoder = captionlab.load(tmp_path / "run").encoder
    assert encoder.tokenizer.fingerprint == fingerprint
    assert encoder.encode(shapes / "shape-0.jpg").codes.max() < 32


def test_a_subject_may_list_the_model_that_it_is_about_to_train(
    shapes, unbroken, tmp_path, own_tables
):
    def start(out):
        recipe = resolve(load_recipe("finetune", ["data.subject=shoes"]))
        return settled(recipe, load_dataset(shapes), RunFolder(out)).init

    class Shoes(Subject):
        models = (str(tmp_path / "shoes"),)

    captionlab.register("subject", "shoes", Shoes)
    assert start(tmp_path / "shoes") == "everyday"
    shutil.copytree(unbroken.folder, tmp_path / "shoes")
    assert (start(tmp_path / "shoes"), start(tmp_path / "next")) == ("everyday", Shoes.models[0])


def test_long_captions_are_skipped_whole_and_rare_words_are_named(shapes, tmp_path):
    recipe = load_recipe("smoke", [*QUICK, "data.long=skip", "model.length=4", "data.min_count=22"])
    task = CaptionerTask(resolve(recipe), load_dataset(shapes))
    assert {len(c.split()) for sample in task.train for c in sample.captions} == {3, 4}
    assert "over 4 words are left out: 60." in task.notes[0]
    assert "green" not in task.model.vocabulary.tokens and "green" in task.notes[1]


def test_the_photos_choose_the_subject_unless_the_recipe_does(shapes, tmp_path, capsys):
    dataset, cub = load_dataset(shapes), load_dataset(make_cub(tmp_path))
    for data, changes, subject in [
        (dataset, [], "everyday"),
        (dataset, ["data.birds=true"], "birds"),
        (cub, [], "birds"),
        (cub, ["data.birds=false"], "everyday"),
    ]:
        assert settled(resolve(load_recipe("smoke", changes)), data).data.subject == subject
    assert settled(resolve(load_recipe("finetune")), cub).init == "mc-diffusion"
    assert main(["check", str(shapes)]) == 0
    said = capsys.readouterr().out
    assert "subject is everyday" in said and "needs 10 validation photos, and this has 2" in said


def test_grounding_is_not_inherited_where_it_would_hold_back_new_words(shapes):
    def grounding(*changes):
        dataset = load_dataset(shapes)
        recipe = resolve(load_recipe("finetune", ["init=everyday", *changes]))
        return CaptionerTask(settled(recipe, dataset), dataset).captioner.defaults.grounding

    assert grounding("data.min_count=1000") == captionlab.load("everyday").defaults.grounding > 0
    assert grounding() == 0
    assert grounding("sampling.grounding=2") == 2
