"""A captioner and a subject, each added from outside the package as the manual says."""

import json
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import captionlab
from captionlab.cli import main
from captionlab.models.code_reader import CodeReader
from captionlab.models.network import ALTERNATIVES, Decoded, Frames, Network, NetworkConfig
from captionlab.subject import Subject
from captionlab.train.run import RunFolder
from captionlab.ui.compare.comparisons import Comparisons
from captionlab.ui.explore.service import Explorer
from captionlab.ui.inquiry import Ask
from captionlab.ui.shared import Shared
from tests.made_up import make_dataset

RECIPE = """
kind = "linear"
data = {birds = false, min_count = 1}
model = {length = 10}
train = {steps = 60, batch_size = 8, learning_rate = 0.1, warmup = 2, ema = 0.5}
"""


class LinearNetwork(Network):
    """Reads every word at once from the mean of the codes' vectors."""

    Config = NetworkConfig

    def __init__(self, config, vocabulary, code_vectors, grid):
        super().__init__(config, vocabulary, code_vectors, grid)
        self.register_buffer("vectors", code_vectors, persistent=False)
        shape = len(vocabulary), self.length, code_vectors.shape[1]
        self.weight = torch.nn.Parameter(torch.zeros(shape))

    def logits(self, codes):
        return torch.einsum("bd,vld->blv", self.vectors[codes].mean(1), self.weight)

    def losses(self, batch, noise, phase):
        logits = self.logits(batch.codes)[:, None].expand(*batch.tokens.shape, -1)
        return {"loss": F.cross_entropy(logits.flatten(0, 2), batch.tokens.flatten())}

    def sample(self, codes, settings, noise, record):
        captions = []
        for odds in self.logits(codes).softmax(-1):
            best = odds.topk(ALTERNATIVES)
            tokens = best.indices[:, 0]
            frames = Frames(
                tokens=torch.stack([torch.full_like(tokens, self.vocabulary.mask_id), tokens]),
                confidence=torch.stack([torch.zeros(self.length), best.values[:, 0]]),
                alternatives=best.indices.expand(2, -1, -1),
                probabilities=best.values.expand(2, -1, -1),
                image_mask=torch.zeros(2, codes.shape[1], dtype=torch.bool),
            )
            captions.append(Decoded(tokens, 1, frames if record else None))
        return captions


def test_a_new_captioner_trains_is_scored_and_plays(own_tables, tmp_path, capsys):
    captionlab.register("network", "linear", LinearNetwork)
    data, run, recipe = make_dataset(tmp_path / "data"), tmp_path / "run", tmp_path / "linear.toml"
    recipe.write_text(RECIPE)
    assert main(["train", str(recipe), f"--data={data}", f"--out={run}"]) == 0
    capsys.readouterr()
    quickly = ["--no-java", "--no-baselines", "--judge=none", "--json"]
    assert main(["evaluate", f"--data={data}", f"--model={run}", *quickly]) == 0
    assert json.loads(capsys.readouterr().out)["bleu1"] > 30  # Untrained, it writes nothing.

    shared = Shared()
    name, photo = shared.add_model(run), next(iter(shared.photos.examples.values()))
    caption = captionlab.load(run).caption(photo.load())
    explorer = Explorer(shared)
    played = explorer.run(shared.inquiry(Ask(photo=photo.id, model=name, scene=True)))
    assert caption and played["recording"]["caption"] == caption
    board, _ = Comparisons(shared).update("", photo.id, [name], 10, "greedy", 1.0, 0, 1)
    assert f">{caption}</td>" in board


class LongestReader(CodeReader):
    def pick(self, captions, summary, vocabulary, style):
        return captions.index(max(captions, key=len))


class Wordy(Subject):
    def variant(self, usual, config):
        return LongestReader if usual is CodeReader else usual


def test_a_model_keeps_the_reader_of_the_subject_that_it_was_trained_on(own_tables, tmp_path):
    captionlab.register("subject", "wordy", Wordy)
    data, run = make_dataset(tmp_path / "data", photos=6), tmp_path / "run"
    short = "data.subject=wordy data.min_count=1 model.width=16 train.steps=2 train.warmup=1"
    assert (
        main(["train", "quickstart", f"--data={data}", f"--out={run}", "--set", *short.split()])
        == 0
    )
    model = captionlab.load(run)
    photos = [model.encoder.encode(data / f"shape-{number}.jpg") for number in range(4)]
    settings = model.defaults.replace(samples=6, sampler="thesis", steps=4, top_p=1, temperature=1)
    for result in model.generate(photos, settings):
        lengths = list(map(len, result.others))
        assert min(lengths) < max(lengths) <= len(result.caption)


def test_the_example_subject_trains_by_its_own_metric_and_opens_in_the_app(own_tables, tmp_path):
    plugin, run = Path(__file__).parents[1] / "examples" / "flag_subject.py", tmp_path / "run"
    assert len(plugin.read_text().splitlines()) < 60
    short = "data.limit=8 data.val_limit=3 model.width=32 model.length=8 data.flip=false"
    short += " sampling.steps=8 sampling.guidance=none sampling.top_p=0"
    short += " model.dropout=0 train.learning_rate=0.02"
    short += " train.steps=150 train.batch_size=4 train.warmup=5 train.validate_every=150"
    command = ["train", "quickstart", f"--plugin={plugin}", "--data=flags", f"--out={run}"]
    assert main([*command, "--set", *short.split()]) == 0
    scores = RunFolder(run).metrics()[-1]["val"]
    assert scores["score"] == pytest.approx(100 * scores["stripes"]) and scores["stripes"] > 0
    assert "facts" not in scores

    shared = Shared()
    flags = [photo for photo in shared.photos.examples.values() if photo.subject == "flags"]
    explorer, name = Explorer(shared), shared.add_model(run)
    played = explorer.run(shared.inquiry(Ask(photo=flags[0].id, model=name, scene=True)))
    assert len(flags) == 9 and played["recording"]["caption"].startswith("a flag of")
