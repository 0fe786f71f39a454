"""What released programs and stored files rely on. Add to these; never edit or remake them."""

import inspect
import json
import shutil
from pathlib import Path
from pkgutil import resolve_name

import pytest
import torch

import captionlab
from captionlab.cli import main
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.models.settings import Settings
from captionlab.train.loop import train
from captionlab.train.run import RunFolder
from captionlab.vision.encoder import Encoded
from tests.made_up import make_cub, make_dataset

FIXTURES = Path(__file__).with_name("fixtures")
SAMPLING = (
    "--model --guidance --gamma --mask-rate --steps --seed --top-p --order --style --samples "
    "--template --thesis --search --beams --truncation"
)
FLAGS = {
    "app": "--port --host --root-path --model --data --allow --runs",
    "caption": f"--json --cropped {SAMPLING}",
    "score": "--references --images --compare --baselines --json --judge --no-java",
    "evaluate": f"--data --split --limit --ignore-boxes --save --compare --json --judge {SAMPLING}",
    "sweep": f"--data --out --limit --modes --gammas --mask-rates --seeds --rescore {SAMPLING}",
    "race": "--data --out --model --split --limit --retime",
    "train": "--data --out --set",
    "check": "--data --length --all --json",
    "prepare": "--photos --photos-md5 --captions --captions-md5",
    "bench": "--json --people --seconds --data",
    "study": "--data --split --limit --model --json",
    "doctor": "--data --json",
}


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(FLAGS[command].split()) <= set(capsys.readouterr().out.split())


def test_the_python_names_remain():
    from captionlab.models.diffusion import explain

    model = captionlab.load(name="mc-diffusion")
    signatures = {
        model.caption: "photo seed",
        model.trace: "photo seed",
        model.generate: "photos settings seed trace",
        model.encoder.encode: "source cropped",
        model.vocabulary.token: "index",
        explain.candidates: "trace frame position count",
        explain.attention: "trace",
        explain.occlusion: "trace",
        explain.forward_process: "captioner caption steps seed",
    }
    for function, names in signatures.items():
        assert " ".join(inspect.signature(function).parameters).startswith(names)
    for name in (
        *("data.colours:colours_of", "evaluation.metrics.flaws:flaws_of", "ui.photos:GALLERY"),
        *("evaluation.judges:Judge", "train.loop:train", "train.recipe:load_recipe"),
        *("models.network:Network", "vision.tokenizer:Tokenizer"),
    ):
        assert resolve_name(f"captionlab.{name}")
    assert Settings.model_fields.keys() >= {
        *("guidance", "gamma", "mask_rate", "top_p", "style", "samples", "hidden", "steps"),
        *("order", "mix", "redraw", "tolerance", "template", "pins", "start", "start_step"),
        *("search", "beams", "truncation"),
    }


def test_a_format_1_checkpoint_writes_what_it_wrote():
    photos = [Encoded(torch.arange(256) * step % 2886, key=step) for step in (1, 7, 11)]
    results = captionlab.load(FIXTURES / "run-format-1" / "last").generate(photos, seed=1)
    expected = json.loads((FIXTURES / "run-format-1-captions.json").read_text())
    assert [result.caption for result in results] == expected


@pytest.mark.parametrize("kind", ["diffusion", "autoregressive", "captionant"])
def test_a_format_1_bird_model_writes_what_it_wrote_with_and_without_paint(kind):
    """Release 0.1.0 made these with seeded weights. They have part readers, or learn claims."""
    folder = FIXTURES / "bird-models-format-1"
    model, written = (
        captionlab.load(folder / kind),
        json.loads((folder / "written.json").read_text()),
    )
    photos = [Encoded(torch.arange(256) * step % 2886, key=step) for step in (1, 7, 11)]
    for case in written[kind]:
        top_half = range(128 * case["painted"])
        settings = model.defaults.replace(hidden=tuple(top_half), **case["settings"])
        results = model.generate(photos, settings, seed=1, trace=True)
        assert [result.caption for result in results] == case["captions"]
        sureness = [float(result.trace.frames.confidence[-1].mean()) for result in results]
        assert sureness == pytest.approx(case["confidence"], abs=1e-4)
        assert [model.unseen(photo, settings) for photo in photos] == case["unseen"]
    if kind == "diffusion":
        assert model.region(photos[1], "tail") == written["tail"]


def test_a_format_1_run_opens_whole_and_resumes(tmp_path):
    run = RunFolder(shutil.copytree(FIXTURES / "run-format-1", tmp_path / "run"))
    stored = run.metrics()
    assert (len(stored), run.recipe().train.steps, run.info()["batch_size"]) == (40, 44, 4)
    assert train(run.recipe(), make_dataset(tmp_path / "shapes"), run.folder)
    assert run.metrics()[:40] == stored
    assert [record["step"] for record in run.metrics()[40:]] == [41, 42, 43, 44]
    assert run.metrics()[40]["loss"] < stored[0]["loss"]


def test_a_format_1_sweep_resumes(tmp_path):
    """The fixture is the first release's, of the checkpoint beside it, and has γ = 1 alone."""
    path = Path(shutil.copy(FIXTURES / "run-format-1-sweep.jsonl", tmp_path))
    (before,) = Sweep.read(path).points
    options = f"--model {FIXTURES / 'run-format-1' / 'last'} --data {make_cub(tmp_path / 'cub')}"
    options += " --steps 3 --judge none --no-java --modes masked --mask-rates 0.5 --gammas 1 3"
    assert main(["sweep", "--out", str(path), *options.split()]) == 0
    kept, added = Sweep.read(path).points
    assert (kept["gamma"], added["gamma"]) == (1, 3)
    assert kept["cider"] == pytest.approx(before["cider"], abs=1e-3)
    assert main(["sweep", "--show", str(path), "--csv", str(tmp_path / "scores.csv")]) == 0
