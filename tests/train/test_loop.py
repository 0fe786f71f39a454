import errno
import hashlib
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import captionlab
from captionlab import UserError
from captionlab.cli import main
from captionlab.data.layouts import load_dataset
from captionlab.data.store import bundled
from captionlab.evaluation.metrics.references import quick_scores
from captionlab.subject import Subject
from captionlab.subjects.birds.locator import load_locator
from captionlab.train.loop import train
from captionlab.train.plan import settled
from captionlab.train.recipe import load_recipe
from captionlab.train.run import RunFolder
from captionlab.train.task import Validation
from captionlab.train.tasks import resolve
from captionlab.train.tasks.captioner import CaptionerTask
from captionlab.vision.tokenizer import load_tokenizer
from tests.made_up import make_cub, make_dataset
from tests.tiny import QUICK


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("shapes"))


@pytest.fixture(scope="module")
def unbroken(shapes, tmp_path_factory):
    return quick(shapes, tmp_path_factory.mktemp("unbroken"))


def quick(data, out, *changes):
    assert train(load_recipe("smoke", [*QUICK, *changes]), data, out)
    return RunFolder(out)


def arguments(data, out, *changes):
    return ["smoke", "--data", data, "--out", out, "--set", *QUICK, *changes]


def weights(run):
    state = run.load_state()
    return torch.cat([t.flatten() for part in ("model", "average") for t in state[part].values()])


def losses(run):
    return [(record["step"], record["loss"]) for record in run.metrics()]


def break_at(monkeypatch, call, fault):
    """Pass the task's losses through `fault` at that call."""
    real, calls = CaptionerTask.losses, iter(range(1, 10**6))
    monkeypatch.setattr(
        CaptionerTask, "losses", lambda *a: fault(real(*a)) if next(calls) == call else real(*a)
    )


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


def test_after_sigkill_the_same_command_ends_on_the_same_weights(shapes, tmp_path):
    longer = ["train.steps=60", "train.validate_every=30"]
    command = [sys.executable, "-m", "captionlab", "train"]
    run = RunFolder(tmp_path / "killed")
    with subprocess.Popen([*command, *arguments(shapes, run.folder, *longer)]) as child:
        while len(run.metrics()) < 8:
            assert child.poll() is None
            time.sleep(0.005)
        child.send_signal(signal.SIGSTOP)
        with pytest.raises(UserError, match="Another trainer"):
            quick(shapes, run.folder, *longer)
        assert run.is_training()
        child.kill()
    assert len(run.metrics()) < 60
    assert not run.is_training()
    with (run.folder / "metrics.jsonl").open("a") as file:
        file.write('{"step": 9')
    quick(shapes, run.folder, *longer)
    whole = quick(shapes, tmp_path / "whole", *longer)
    assert torch.equal(weights(run), weights(whole))
    assert losses(run) == losses(whole)


def test_sigterm_saves_the_step_in_hand(shapes, unbroken, tmp_path, monkeypatch):
    break_at(monkeypatch, 5, lambda found: signal.raise_signal(signal.SIGTERM) or found)
    assert not train(load_recipe("smoke", QUICK), shapes, tmp_path)
    assert RunFolder(tmp_path).load_state()["step"] == 5
    assert torch.equal(weights(quick(shapes, tmp_path)), weights(unbroken))


def test_nan_stops_and_keeps_the_last_good_checkpoint(shapes, tmp_path, monkeypatch):
    break_at(monkeypatch, 8, lambda found: {"loss": found["loss"] * torch.nan})
    with pytest.raises(UserError, match="NaN or infinite at step 8"):
        quick(shapes, tmp_path)
    assert RunFolder(tmp_path).load_state()["step"] == 6
    assert all(p.isfinite().all() for p in captionlab.load(tmp_path / "last").network.parameters())


def test_a_full_disk_stops_and_resumes(shapes, unbroken, tmp_path, monkeypatch):
    real = Path.write_bytes

    def filling(path, data):
        if "state" in path.name and len(RunFolder(tmp_path).metrics()) > 6:
            real(path, data[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        with pytest.raises(UserError, match="The disk is full"):
            quick(shapes, tmp_path)
    assert RunFolder(tmp_path).load_state()["step"] == 6
    assert not list(tmp_path.rglob("*.partial"))
    assert torch.equal(weights(quick(shapes, tmp_path)), weights(unbroken))


def test_a_resume_with_another_recipe_or_dataset_is_refused(shapes, unbroken, tmp_path):
    before = losses(unbroken)
    with pytest.raises(UserError, match="begun with train.seed = 0, not 1"):
        quick(shapes, unbroken.folder, "train.seed=1")
    with pytest.raises(UserError, match="begun with the recipe = 'smoke', not 'quickstart'"):
        train(load_recipe("quickstart", QUICK), shapes, unbroken.folder)
    with pytest.raises(UserError, match="begun with data.captions = 2, not 4"):
        train(load_recipe("smoke", QUICK[:2]).pinned(), shapes, unbroken.folder)
    with pytest.raises(UserError, match="begun on other photos or captions"):
        quick(make_dataset(tmp_path, photos=12), unbroken.folder)
    assert losses(unbroken) == before


def test_two_processes_and_accumulation_match_one_process(shapes, tmp_path):
    # Adam turns the rounding noise of a zero gradient into whole steps, so losses are compared.
    odd = "train.batch_size=7"
    one = quick(shapes, tmp_path / "one", odd)
    command = [sys.executable, bundled("training") / "launch.py", "--processes=2"]
    command += arguments(shapes, tmp_path / "two", odd)
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count("Finished") == 1, done.stderr
    assert "Effective batch size: 7 photos, over 2 process" in done.stderr, done.stderr
    accumulated = quick(shapes, tmp_path / "accumulated", odd, "train.accumulation=3")
    for other in (RunFolder(tmp_path / "two"), accumulated):
        assert dict(losses(other)) == pytest.approx(dict(losses(one)), rel=1e-3)
        assert (weights(other) - weights(one)).abs().quantile(0.95) < 1e-4


def run_out_of_memory(monkeypatch, when, module):
    """Raise CUDA's error in the passes that `when(call, size)` picks. Returns their sizes."""
    real, sizes = CaptionerTask.losses, []

    def losses(task, indices, *rest):
        sizes.append(len(indices))
        if when(len(sizes), len(indices)):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return real(task, indices, *rest)

    losses.__module__ = module  # A plugin's errors are wrapped.
    monkeypatch.setattr(CaptionerTask, "losses", losses)
    return sizes


@pytest.mark.parametrize("module", ["captionlab.own", "plugin"])
def test_a_batch_that_does_not_fit_is_split_with_the_same_result(
    shapes, unbroken, tmp_path, monkeypatch, capsys, module
):
    """The first step fits two photos. The second runs out half way, with a gradient in hand."""
    sizes = run_out_of_memory(monkeypatch, lambda call, size: size > 2 or call in (5, 7), module)
    split = quick(shapes, tmp_path)
    assert sizes == [4, *[2] * 6, *[1] * 44]
    assert "now takes 4 passes of up to 1 photos. Its batch is still 4." in capsys.readouterr().err
    assert dict(losses(split)) == pytest.approx(dict(losses(unbroken)), rel=1e-3)
    assert (weights(split) - weights(unbroken)).abs().quantile(0.95) < 1e-4


def test_a_model_that_does_not_fit_one_photo_is_named(shapes, tmp_path, monkeypatch):
    run_out_of_memory(monkeypatch, lambda *_: True, "captionlab.own")
    with pytest.raises(UserError, match="even one photo"):
        quick(shapes, tmp_path)


def test_bf16_stays_near_float32(shapes, unbroken, tmp_path):
    mixed = quick(shapes, tmp_path, "train.precision=bf16")
    assert losses(mixed) != losses(unbroken)
    assert dict(losses(mixed)) == pytest.approx(dict(losses(unbroken)), rel=0.05)


def test_finetuning_keeps_the_old_weights_and_all_of_peoples_words(shapes, tmp_path):
    data = shutil.copytree(shapes, tmp_path / "data")
    long = "Fjell 0.75 l flask, बोतल" + " and more" * 5
    rows = (f'shape-{number}.jpg,"{long} no{number}"\n' for number in range(24))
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


def test_a_locator_learns_from_boxes_and_needs_them(shapes, tmp_path):
    recipe = load_recipe("locator", ["train.steps=60", "train.batch_size=4", "train.warmup=5"])
    train(recipe, make_cub(tmp_path / "cub"), tmp_path / "run")
    edges = [record["edges"] for record in RunFolder(tmp_path / "run").metrics()]
    assert sum(edges[-5:]) < sum(edges[:5]) / 2
    assert load_locator(tmp_path / "run").fingerprint != load_locator().fingerprint
    with pytest.raises(UserError, match="learns from boxes"):
        train(recipe, shapes, tmp_path / "other")


def test_a_finished_run_without_its_state_is_never_trained_over(shapes, unbroken, tmp_path):
    folder = shutil.copytree(unbroken.folder, tmp_path / "run")
    (folder / "state.pt").write_bytes(b"cut")
    with pytest.raises(UserError, match=r"damaged.*init=.*last.*--force"):
        quick(shapes, folder)
    (folder / "state.pt").unlink()
    before = {path: path.read_bytes() for path in folder.rglob("*.*") if path.suffix != ".lock"}
    with pytest.raises(UserError, match="cannot be resumed, and holds best, last"):
        quick(shapes, folder)
    assert all(path.read_bytes() == held for path, held in before.items())


def test_overwrite_resumes_what_it_can_and_otherwise_begins_again(
    shapes, unbroken, tmp_path, monkeypatch
):
    def forced(*changes, data=shapes):
        return train(load_recipe("smoke", [*QUICK, *changes]), data, run.folder, overwrite=True)

    run = RunFolder(shutil.copytree(unbroken.folder, tmp_path / "run"))
    (run.folder / "notes.txt").write_text("mine")
    assert forced()
    for changes, data, cause in [
        ([f"init={run.folder}"], shapes, "would delete its own init"),
        (["train.seed=1"], tmp_path / "mistyped", "does not exist"),
    ]:
        with pytest.raises(UserError, match=cause):
            forced(*changes, data=data)
    assert run.metrics() == unbroken.metrics()  # Even the times are those of the first start.
    assert forced("train.steps=2") and len(run.metrics()) == 2
    assert forced("train.steps=2", data=make_dataset(tmp_path / "fewer", photos=12))
    assert run.info()["photos"]["train"] == 10 and (run.folder / "notes.txt").read_text() == "mine"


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


def test_a_run_that_ended_before_its_first_state_starts_again(shapes, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(RunFolder, "save_state", lambda *_: 1 / 0)
        quick(shapes, tmp_path)
    assert RunFolder(tmp_path).checkpoints() == ["last"]
    assert len(quick(shapes, tmp_path).metrics()) == 12


@pytest.mark.parametrize("line", ["{garbled", "[1]", '{"loss": 1}', "[" * 2000])
def test_a_garbled_metrics_line_is_named(tmp_path, line):
    (tmp_path / "metrics.jsonl").write_text(f'{{"step": 1}}\n{line}\n')
    with pytest.raises(UserError, match="Line 2 of .*metrics.jsonl is garbled"):
        RunFolder(tmp_path).metrics()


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


def test_long_captions_are_skipped_whole_and_rare_words_are_named(shapes, tmp_path):
    recipe = load_recipe("smoke", [*QUICK, "data.long=skip", "model.length=4", "data.min_count=22"])
    task = CaptionerTask(resolve(recipe), load_dataset(shapes))
    assert {len(c.split()) for sample in task.train for c in sample.captions} == {3, 4}
    assert "over 4 words are left out: 60." in task.notes[0]
    assert "green" not in task.model.vocabulary.tokens and "green" in task.notes[1]


def test_a_run_records_its_plugins(shapes, tmp_path, own_tables):
    plugin = Path(__file__).parents[2] / "examples" / "noise_schedule.py"
    changes = arguments(str(shapes), str(tmp_path), "model.schedule=square", "train.steps=1")
    assert main(["train", "--plugin", str(plugin), *changes]) == 0
    assert RunFolder(tmp_path).info()["plugins"] == {
        "files": [{"path": str(plugin), "sha256": hashlib.sha256(plugin.read_bytes()).hexdigest()}],
        "entries": [{"table": "schedule", "name": "square"}],
    }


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
