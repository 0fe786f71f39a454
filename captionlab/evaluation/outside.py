"""Captioners from outside captionlab: any function from a photo to text, or a Hugging Face one."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from captionlab.data.hub import hub_file, is_hub_id
from captionlab.data.store import CONFIG, fingerprint
from captionlab.errors import UserError
from captionlab.faults import guarded
from captionlab.hardware import best_device, has_fast_bf16, to_device
from captionlab.models.settings import Settings

PROMPT = "Describe this photo in one short sentence."
# What to give models that need a task and are not for chat, by their config's `model_type`.
TASKS = {"florence2": "<CAPTION>", "paligemma": "caption en", "instructblip": PROMPT}
GREEDY = {"max_new_tokens": 64, "do_sample": False, "num_beams": 1, "num_return_sequences": 1}
# Image processors' switches for cutting a photo into tiles, each of which would be read.
TILING = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan", "split_image", "slice_mode")


@dataclass(frozen=True, eq=False)
class OutsideModel:
    """It stands where a `Captioner` does in measuring, and ignores every setting and the seed."""

    name: str
    function: Callable[[Image.Image], str]
    parameter_count: int | None = None
    digest: str = ""  # of its weights. Without one, a sweep knows it by its function's file.
    prompt: str | None = None  # what a transformers model is given with each photo
    defaults: Settings = field(default_factory=Settings)

    @classmethod
    def of(cls, function: Callable[[Image.Image], str]) -> "OutsideModel":
        name = getattr(function, "__name__", type(function).__name__)
        return cls("function" if name == "<lambda>" else name, function)

    def check(self, settings: Settings) -> None:
        """No setting can be wrong for it."""

    def caption(self, photo: Image.Image) -> str:
        text: str = guarded(f"captioner {self.name}", self.function, _check_caption)(photo)
        return text


def _check_caption(text: object, photo: Image.Image) -> str | None:
    return None if isinstance(text, str) else "a caption, as one string"


def is_transformers_model(name: str | Path) -> bool:
    """Whether a folder or a Hub id holds a model of the transformers library."""
    with suppress(OSError, ValueError, TypeError):
        on_hub = is_hub_id(name)
        config = hub_file(Path(name).as_posix(), CONFIG) if on_hub else Path(name) / CONFIG
        return "model_type" in json.loads(Path(config).expanduser().read_bytes())
    return False


def load_transformers_model(name: str | Path, prompt: str | None = None) -> OutsideModel:
    """It decodes greedily, and says what it is prompted with. No code of the repository is run."""
    import transformers as hf

    hf.logging.disable_progress_bar()
    hf.logging.set_verbosity_error()
    source = Path(name).expanduser().as_posix()
    with _worded(f"{name} cannot be loaded as a captioner"):
        model: Any = hf.AutoModelForImageTextToText.from_pretrained(source, trust_remote_code=False)
        processor: Any = hf.AutoProcessor.from_pretrained(source, trust_remote_code=False)
        if isinstance(processor, hf.ProcessorMixin):
            images, tokenizer = processor.image_processor, processor.tokenizer
        else:  # ViT-GPT2 and its kin have the two halves of a processor, and read no text.
            images = hf.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
            tokenizer = hf.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            processor = images
    if prompt and (processor is images or model.config.model_type == "vision-encoder-decoder"):
        raise UserError(f"{name} reads no text, so it cannot be given a prompt.")
    if prompt is None:
        is_chat = getattr(processor, "chat_template", None)
        prompt = TASKS.get(model.config.model_type, PROMPT if is_chat else "")
    digest = fingerprint(model.state_dict())
    model = to_device(model, torch.bfloat16 if has_fast_bf16(best_device()) else torch.float32)
    one_tile = {switch: False for switch in TILING if hasattr(images, switch)}
    told = f"the prompt “{prompt}”" if prompt else "no prompt"
    print(f"{name} is given {told}.", file=sys.stderr)

    def unprompted(photo: Image.Image) -> str:
        """The pipeline insists on a text, and even an empty one would change GIT's caption."""
        inputs = processor(images=[photo], return_tensors="pt", **one_tile)
        ids = model.generate(**inputs.to(model.device, model.dtype), **GREEDY)[0]
        return str(tokenizer.decode(ids, skip_special_tokens=True))

    write = _prompted(model, processor, prompt, one_tile) if prompt else unprompted

    @torch.inference_mode()
    def caption(photo: Image.Image) -> str:
        with _worded(f"{name} cannot caption with {told} (--prompt sets another)"):
            return write(photo).strip()

    short_name = Path(source).absolute().name
    return OutsideModel(short_name, caption, model.num_parameters(), digest, prompt)


def _prompted(
    model: Any, processor: Any, prompt: str, options: dict[str, bool]
) -> Callable[[Image.Image], str]:
    """Transformers' own pipeline applies the chat template, and cuts the prompt off the answer."""
    from transformers import ImageTextToTextPipeline

    pipeline: Any = ImageTextToTextPipeline(model=model, processor=processor, device=model.device)
    if model.config.model_type == "git":  # Its tokenizer would end the prompt with [SEP].
        prompt = f"{processor.tokenizer.cls_token} {prompt}"
        options = options | {"add_special_tokens": False, "return_token_type_ids": False}

    def write(photo: Image.Image) -> str:
        how = {"generate_kwargs": GREEDY, "processor_kwargs": dict(options)}
        if not processor.chat_template:
            return str(pipeline(photo, prompt, return_full_text=False, **how)[0]["generated_text"])
        content = [{"type": "image", "image": photo}, {"type": "text", "text": prompt}]
        (answer,) = pipeline(text=[{"role": "user", "content": content}], **how)
        return str(answer["generated_text"][-1].get("content") or "")

    return write


@contextmanager
def _worded(fault: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The library raises many unrelated types.
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"{fault}: {cause:.300}") from error
