import json

import numpy as np
import open_clip
import pytest
import torch
from safetensors.torch import save_file

import captionlab
from captionlab.cli import main
from captionlab.data.dataset import spread
from captionlab.data.layouts import load_dataset
from captionlab.evaluation.judges import Judge, choose_judge, clip
from captionlab.evaluation.judges.judge import NoJudge
from captionlab.evaluation.judges.matcher import load_matcher, pair_accuracy
from captionlab.progress import Progress
from tests.made_up import draw_shape, make_dataset
from tests.seeded_clip import use_seeded_clip


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """A hub that refuses, and the list of what it was asked for."""
    asked = []

    def refuse(*file):
        asked.append(file)
        raise OSError

    monkeypatch.delenv("CAPTIONLAB_CLIP", raising=False)
    monkeypatch.setenv("CAPTIONLAB_CACHE", str(tmp_path))
    monkeypatch.setattr(clip, "cached_file", lambda *file: None)
    monkeypatch.setattr(clip, "hub_file", refuse)
    return asked


def scored(folder, name, capsys, *options):
    arguments = [folder / name, "--references", folder / "refs.json", "--images", folder / "images"]
    assert main(["score", *map(str, arguments), "--json", "--no-java", *options]) == 0
    out, err = capsys.readouterr()
    return json.loads(out), err


@pytest.fixture
def shapes(tmp_path):
    (tmp_path / "images").mkdir()
    drawn = [draw_shape(number) for number in range(7)]
    for number, (photo, _) in enumerate(drawn):
        photo.save(tmp_path / "images" / f"{number}.png")
    captions = [texts[0] for _, texts in drawn[:-1]] + ["a very long caption " * 50]
    (tmp_path / "captions.json").write_text(json.dumps(dict(enumerate(captions))))
    (tmp_path / "refs.json").write_text(json.dumps({i: t[1:] for i, (_, t) in enumerate(drawn)}))
    return drawn, captions


def test_clip_is_the_default_judge_and_follows_hessel_et_al(shapes, tmp_path, monkeypatch, capsys):
    model, preprocess = use_seeded_clip(tmp_path, monkeypatch)
    found, _ = scored(tmp_path, "captions.json", capsys)

    def read(texts):
        tokens = open_clip.tokenize([f"A photo depicts {text}" for text in texts])
        assert (tokens == 49407).sum() == len(texts)  # the end token outlives truncation
        return model.encode_text(tokens)

    drawn, captions = shapes
    with torch.no_grad():
        photos = model.encode_image(torch.stack([preprocess(photo) for photo, _ in drawn]))
        cosines = torch.cosine_similarity(read(captions)[:, None], photos[None], -1)
        pairs = zip(captions, drawn, strict=True)
        best = [
            torch.cosine_similarity(read([c]), read(texts[1:])).max() for c, (_, texts) in pairs
        ]
    score, best = 2.5 * cosines.diagonal().clamp(min=0), torch.tensor(best).clamp(min=0)
    assert found["judge"] == "clip" and "match_score" not in found and score.mean() > 0.05
    assert found["clipscore"] == pytest.approx(100 * score.mean().item(), abs=1e-3)
    harmonic = 2 * score * best / (score + best)
    assert found["refclipscore"] == pytest.approx(100 * harmonic.mean().item(), abs=1e-3)
    for k in (1, 5):
        hits = (cosines.topk(k).indices == torch.arange(7)[:, None]).sum().item()
        assert found[f"clip_r{k}"] == pytest.approx(hits / 7)


def test_clip_reads_each_text_once_and_as_open_clip_does(tmp_path, monkeypatch):
    model, _ = use_seeded_clip(tmp_path, monkeypatch)
    random = np.random.default_rng(0)
    words = ["red", "bird", "superciliary", ",", "é"]
    texts = [" ".join(random.choice(words, size)) for size in random.integers(0, 90, 40)]
    with torch.no_grad():
        tokens = open_clip.tokenize([f"A photo depicts {text}" for text in texts])
        expected = model.encode_text(tokens, normalize=True).numpy()
    judge = clip.ClipJudge(clip.find_weights())
    assert judge.read(texts, Progress()) == pytest.approx(expected, abs=1e-5)
    later = clip.ClipJudge(clip.find_weights())
    later._model = None  # Only the cache is left to answer.
    assert later.read(texts, Progress()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_openais_torchscript_file_loads_like_the_hubs(tmp_path, monkeypatch):
    model, _ = use_seeded_clip(tmp_path, monkeypatch)
    holder = torch.nn.Module()
    for key, value in model.state_dict().items():
        *path, leaf = key.split(".")
        module = holder
        for name in path:
            if not hasattr(module, name):
                module.add_module(name, torch.nn.Module())
            module = getattr(module, name)
        module.register_buffer(leaf, value)
    torch.jit._script.script(holder).save(tmp_path / "ViT-B-32.pt")
    judges = [clip.ClipJudge.load(path) for path in (clip.find_weights(), tmp_path / "ViT-B-32.pt")]
    assert np.array_equal(*(judge.embed_texts(["a bird"]) for judge in judges))


def test_the_hub_file_is_the_one_that_open_clip_calls_openais():
    config = open_clip.get_pretrained_cfg(clip.ARCHITECTURE, "openai")
    assert config["hf_hub"] + open_clip.constants.HF_SAFE_WEIGHTS_NAME == (
        f"{clip.REPOSITORY}/{clip.FILE}"
    )
    assert open_clip.get_model_config(clip.ARCHITECTURE)["quick_gelu"]


@pytest.mark.parametrize(("name", "published"), [("good", (85.85, 84.50)), ("bad", (71.53, 72.53))])
def test_real_clip_gives_the_published_scores(
    clipscore_example, clipscore_photos, capsys, name, published
):
    try:
        clip.find_weights()
    except NoJudge:
        pytest.skip("needs CLIP's weights: set CAPTIONLAB_CLIP")
    # Pillow 9.0 changed its JPEG decoder, which alone moves these scores by up to 0.5.
    options = ("--judge", "clip", "--images", str(clipscore_photos))
    found, _ = scored(clipscore_example, f"{name}_captions.json", capsys, *options)
    assert (found["clipscore"], found["refclipscore"]) == pytest.approx(published, abs=0.05)


def test_without_clip_the_matcher_judges_birds_and_nothing_else(shapes, offline, tmp_path, capsys):
    found, _ = scored(tmp_path, "captions.json", capsys)
    assert found["judge"] is None and not {"facts", "colour_f1", "match_score"} & found.keys()
    references = {number: ["a small red bird", "this bird is red"] for number in range(7)}
    (tmp_path / "refs.json").write_text(json.dumps(references))
    found, err = scored(tmp_path, "captions.json", capsys)
    assert found["judge"] == "matcher" and found["match_score"] > 0 and found["clipscore"] is None
    assert "could not be downloaded" in found["unavailable"]["clipscore"]
    assert sum("CLIP could not" in line for line in err.splitlines()) == 1
    choose_judge()
    assert len(offline) == 1
    with pytest.raises(NoJudge):
        choose_judge("clip")
    assert len(offline) == 2


def test_other_weights_are_not_taken_for_clip(tmp_path, monkeypatch):
    use_seeded_clip(tmp_path, monkeypatch)
    save_file({"weight": torch.zeros(1)}, tmp_path / "other.safetensors")
    monkeypatch.setenv("CAPTIONLAB_CLIP", str(tmp_path / "other.safetensors"))
    judge, reason = choose_judge(offline="matcher")
    assert judge.name == "matcher" and "other.safetensors is damaged" in reason


@pytest.mark.parametrize(
    ("embed_texts", "said"),
    [
        (lambda texts: np.full((len(texts), 1), np.nan), "returned a float64 NumPy array .* NaN"),
        (lambda texts: np.full((len(texts), 1), 3.0), "each a vector of length 1"),
        (lambda texts: np.eye(2)[[0] * len(texts)], "1 numbers for a photo and 2 for a text"),
        (lambda texts: None, "returned None"),
        (lambda texts: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_a_faulty_judge_is_named(embed_texts, said, own_tables):
    class Broken(Judge):
        def embed_photos(self, photos):
            return np.ones((len(photos), 1))

        def embed_texts(self, texts):
            return embed_texts(texts)

    captionlab.register("judge", "broken", Broken)
    judge, _ = choose_judge("broken")
    with pytest.raises(captionlab.UserError, match=f"The judge broken.*{said}"):
        judge.measure(judge.read(["a", "b"], Progress()), judge.embed_photos("ab"))


def test_the_shipped_matcher_prefers_a_photos_own_captions(birds):
    # All 2,933 test photos give 0.902; a hundred of them give that to about ±0.03.
    assert pair_accuracy(load_matcher(), spread(load_dataset(birds).test, 100)) > 0.87


def test_a_trained_matcher_learns_its_training_photos(tmp_path):
    data = make_dataset(tmp_path / "shapes")
    changes = ["train.steps=40", "train.warmup=2", "train.batch_size=16", "train.ema=0"]
    arguments = ["--data", str(data), "--out", str(tmp_path / "run")]
    assert main(["train", "matcher", *arguments, *(f"--set={c}" for c in changes)]) == 0
    assert pair_accuracy(load_matcher(tmp_path / "run" / "last"), load_dataset(data).train) > 0.9
