"""Tiny random transformers captioners must write what the library's own greedy call writes."""

import json

import pytest
import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

import captionlab
from captionlab import UserError
from captionlab.cli import main
from captionlab.evaluation.models import as_model, model_code
from captionlab.evaluation.outside import PROMPT
from tests.made_up import draw_shape, make_dataset

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "<image>", *(f"w{n}" for n in range(30))]
IDS = {word: index for index, word in enumerate(WORDS)}
SIZES = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 1, "initializer_range": 1.0}
TEXT = SIZES | {"vocab_size": len(WORDS), "bos_token_id": 2, "eos_token_id": 3, "pad_token_id": 0}
VISION = SIZES | {"image_size": 16, "patch_size": 8}
SQUARE = {"height": 16, "width": 16}
PHOTO = draw_shape(1)[0]


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr("captionlab.evaluation.outside.has_fast_bf16", lambda device: False)
    torch.manual_seed(0)


def blip():
    config = hf.BlipConfig(text_config=TEXT | {"sep_token_id": 3}, vision_config=VISION)
    processor = hf.BlipProcessor(hf.BlipImageProcessor(size=SQUARE), hf.BertTokenizer(IDS))
    return hf.BlipForConditionalGeneration(config), processor


def git():
    images = hf.CLIPImageProcessor(size=SQUARE, crop_size=SQUARE)
    model = hf.GitForCausalLM(hf.GitConfig(vision_config=VISION, **TEXT))
    return model, hf.GitProcessor(images, hf.BertTokenizer(IDS))


def vit_gpt2():
    decoder = hf.GPT2Config(**TEXT, is_decoder=True, add_cross_attention=True)
    config = hf.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
        hf.ViTConfig(**VISION), decoder, decoder_start_token_id=2, pad_token_id=0
    )
    images = hf.ViTImageProcessor(size=SQUARE)
    return hf.VisionEncoderDecoderModel(config), images, hf.BertTokenizer(IDS)


def chat():
    words = Tokenizer(models.WordLevel(IDS, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="[PAD]", extra_special_tokens={"image_token": "<image>"}
    )
    template = "<image> {{ messages[0].content[1].text }} w9"
    images = hf.CLIPImageProcessor(size=SQUARE, crop_size=SQUARE)
    processor = hf.LlavaProcessor(images, tokenizer, patch_size=8, chat_template=template)
    parts = hf.CLIPVisionConfig(**VISION), hf.LlamaConfig(**TEXT)
    config = hf.LlavaConfig(vision_config=parts[0], text_config=parts[1], image_token_id=5)
    return hf.LlavaForConditionalGeneration(config), processor


def saved(build, folder):
    """The model and its processor. The folder asks for three beams."""
    model, processor, *_ = parts = build()
    model.eval().generation_config.num_beams = 3
    for part in parts:
        part.save_pretrained(folder)
    return model, processor


def greedy(model, start=0, **inputs):
    ids = model.generate(**inputs, max_new_tokens=64, num_beams=1)[0, start:]
    return [WORDS[index] for index in ids if WORDS[index].startswith("w")]


def written(folder, prompt=None):
    words = as_model(folder, prompt).caption(PHOTO).split()
    return [word for word in words if word.startswith("w")]


@pytest.mark.parametrize("build", [blip, git, vit_gpt2])
def test_a_model_without_a_prompt_decodes_greedily(tmp_path, capsys, build):
    model, processor = saved(build, tmp_path)
    pixels = processor(images=[PHOTO], return_tensors="pt")["pixel_values"]
    assert written(tmp_path) == greedy(model, pixel_values=pixels) != []
    assert "is given no prompt" in capsys.readouterr().err


@pytest.mark.parametrize("prompt", [None, "w1 w2"])
def test_a_chat_model_is_asked_through_its_template(tmp_path, capsys, prompt):
    model, processor = saved(chat, tmp_path)
    inputs = processor(images=[PHOTO], text=f"<image> {prompt or PROMPT} w9", return_tensors="pt")
    assert written(tmp_path, prompt) == greedy(model, inputs["input_ids"].shape[1], **inputs) != []
    assert f"the prompt “{prompt or PROMPT}”" in capsys.readouterr().err


def test_a_prompt_begins_gits_caption_and_changes_what_a_sweep_knows_it_by(tmp_path):
    model, processor = saved(git, tmp_path)
    pixels = processor(images=[PHOTO], return_tensors="pt")["pixel_values"]
    start = torch.tensor([[IDS["[CLS]"], IDS["w1"], IDS["w2"]]])
    assert written(tmp_path, "w1 w2") == greedy(model, 3, pixel_values=pixels, input_ids=start)
    first, second = (as_model(tmp_path, prompt) for prompt in ("w1", "w2"))
    assert model_code(first, first.defaults) != model_code(second, second.defaults)


def test_a_prompt_is_obeyed_or_refused(tmp_path, capsys):
    data, (model, _) = make_dataset(tmp_path / "data", photos=10), saved(blip, tmp_path / "blip")
    flags = ["--data", str(data), "--no-java", "--judge=none", "--no-baselines", "--json"]
    assert main(["evaluate", *flags, "--model", str(tmp_path / "blip"), "--prompt", "w1"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["model"], found["prompt"]) == ("blip", "w1")
    assert found["parameters"] == model.num_parameters()
    saved(vit_gpt2, tmp_path / "vit")
    for source, cause in ((tmp_path / "vit", "reads no text"), ("everyday", "Only a transformers")):
        with pytest.raises(UserError, match=cause):
            captionlab.evaluate(source, data, prompt="w1")
