"""A tiny CLIP with seeded weights, in the file format and key layout of the published one."""

import json

import open_clip
import torch
from safetensors.torch import save_file

from captionlab.evaluation.judges import clip

NAME = "tiny-clip-for-tests"


def use_seeded_clip(folder, monkeypatch):
    """Make the product find it in place of ViT-B/32. Returns the model and its preprocessing."""
    config = open_clip.get_model_config(clip.ARCHITECTURE) | {"embed_dim": 16}
    config["vision_cfg"] |= {"layers": 1, "width": 64}
    config["text_cfg"] |= {"layers": 1, "width": 16, "heads": 2}
    (folder / f"{NAME}.json").write_text(json.dumps(config))
    open_clip.add_model_config(folder / f"{NAME}.json")
    torch.manual_seed(1)
    model, _, preprocess = open_clip.create_model_and_transforms(NAME)
    save_file(model.state_dict(), folder / clip.FILE)
    monkeypatch.setattr(clip, "ARCHITECTURE", NAME)
    monkeypatch.setenv("CAPTIONLAB_CLIP", str(folder / clip.FILE))
    return model.eval(), preprocess


def plugin_for_seeded_clip(folder):
    """A `--plugin` file that does the same in a process started after `use_seeded_clip`."""
    (folder / "seeded.py").write_text(
        "import open_clip\n"
        "from captionlab.evaluation.judges import clip\n"
        f"open_clip.add_model_config({str(folder / f'{NAME}.json')!r})\n"
        f"clip.ARCHITECTURE = {NAME!r}\n"
    )
    return folder / "seeded.py"
