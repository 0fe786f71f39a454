"""The SigLIP judge, with a tiny seeded model in the published one's layout."""

import json

import pytest
import sentencepiece
import torch
import transformers as hf

import captionlab
from captionlab.cli import main
from captionlab.evaluation.judges import siglip
from tests.made_up import draw_shape, make_dataset


@pytest.fixture
def seeded(tmp_path, monkeypatch):
    texts = (text for number in range(30) for text in draw_shape(number)[1])
    with (tmp_path / "pieces.model").open("wb") as file:
        options = {"vocab_size": 32, "eos_id": 1, "unk_id": 2, "bos_id": -1, "pad_id": 0}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=texts, model_writer=file, minloglevel=2, **options
        )
    small = {"hidden_size": 16, "intermediate_size": 16}
    small |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    model = hf.SiglipModel(hf.SiglipConfig(text_config=small, vision_config=small)).eval()
    tokenizer = hf.SiglipTokenizer(str(tmp_path / "pieces.model"))
    processor = hf.SiglipProcessor(hf.SiglipImageProcessor(), tokenizer)
    for part in (model, processor):
        part.save_pretrained(tmp_path / "siglip")
    monkeypatch.setenv("CAPTIONLAB_SIGLIP", str(tmp_path / "siglip"))
    monkeypatch.setattr(siglip, "has_fast_bf16", lambda device: False)
    return model, processor


def test_the_score_is_100_times_the_library_s_cosine(seeded, tmp_path, capsys, monkeypatch):
    model, processor = seeded
    data = make_dataset(tmp_path / "shapes")
    samples = captionlab.load_dataset(data).train[:8]
    captions = [sample.captions[0] for sample in samples]
    inputs = processor(images=[s.load() for s in samples], return_tensors="pt")
    ids = processor.tokenizer(captions, padding="max_length", max_length=64).input_ids
    output = model(input_ids=torch.tensor(ids), pixel_values=inputs.pixel_values)
    cosines = (output.text_embeds @ output.image_embeds.T).detach()
    among_five = (cosines.topk(5).indices == torch.arange(8)[:, None]).any(1)

    path = tmp_path / "captions.json"
    path.write_text(json.dumps({s.path.name: c for s, c in zip(samples, captions, strict=True)}))
    command = ["score", str(path), "--references", str(data), "--judge=siglip", "--no-java"]
    for _ in ("computed", "cached"):
        assert main([*command, "--json"]) == 0
        found = json.loads(capsys.readouterr().out)
        assert found["siglip_score"] == pytest.approx(100 * cosines.diag().mean().item(), abs=1e-2)
        assert found["siglip_r5"] == pytest.approx(among_five.float().mean().item())
        assert not found.get("clipscore")
        monkeypatch.setattr(siglip.load_siglip(), "_model", None)


def test_a_missing_copy_says_how_to_get_one(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPTIONLAB_SIGLIP", str(tmp_path))
    with pytest.raises(captionlab.UserError, match="set CAPTIONLAB_SIGLIP"):
        siglip.load_siglip(download=False)
