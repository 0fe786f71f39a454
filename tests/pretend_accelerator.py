"""Captions, explains and trains on a made-up device, and prints what a real one would refuse.

Its tensors wrap CPU tensors. Like CUDA, it does not mix with CPU tensors. Like MPS, it has no
float64, and lacks a few operations. A device can be registered only once, so run it as a script.
"""

import sys
import tempfile
import traceback
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("pretend")
torch.pretend.get_amp_supported_dtype = lambda: [torch.bfloat16]
DEVICE, aten = torch.device("pretend", 0), torch.ops.aten
LACKING = ("embedding_bag", "grid_sampler")
CROSSING = ("aten::copy_", "aten::_to_copy", "aten::_has_compatible_shallow_copy_type")
INDEXING = ("aten::index.", "aten::index_put", "aten::_index_put")  # Indices may be on the CPU.
faults = set()


def report(fault):
    ours = [frame for frame in traceback.extract_stack() if "captionlab/" in frame.filename]
    faults.add(f"{fault} at {ours[-1].filename}:{ours[-1].lineno}" if ours else fault)


class Pretend(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, real):
        if real.dtype == torch.float64:
            report("float64")
        layout = {"strides": real.stride(), "storage_offset": real.storage_offset()}
        with torch.inference_mode(real.is_inference()):
            made = cls._make_wrapper_subclass(
                cls, real.shape, dtype=real.dtype, device=DEVICE, **layout
            )
        made.real_tensor = real
        return made

    def __deepcopy__(self, memo):
        twin = Pretend(self.real_tensor.clone()).requires_grad_(self.requires_grad)
        vars(twin).update(vars(self) | vars(twin))
        return twin

    def tolist(self):
        return self.real_tensor.tolist()

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        name, kwargs = op.name(), dict(kwargs or {})
        composite = "CompositeImplicitAutograd"
        if name not in CROSSING and torch._C._dispatch_has_kernel_for_dispatch_key(name, composite):
            return op.decompose(*args, **kwargs)
        checked = (args[0], args[2:3]) if name.startswith(INDEXING) else (args, kwargs)
        tensors = [leaf for leaf in tree_leaves(checked) if isinstance(leaf, torch.Tensor)]
        if name not in CROSSING and any(t.dim() and not isinstance(t, cls) for t in tensors):
            report(f"mixed devices in {name}")
        if any(lacking in name for lacking in LACKING):
            report(f"no {name}")
        stays = torch.device(kwargs.get("device") or DEVICE).type == DEVICE.type
        kwargs |= {"device": "cpu"} if kwargs.get("device") else {}
        real_args, real_kwargs = tree_map_only(cls, lambda t: t.real_tensor, (args, kwargs))
        result = op(*real_args, **real_kwargs)
        if args and op._schema.is_mutable and result is real_args[0]:
            return args[0]
        return tree_map_only(torch.Tensor, cls, result) if stays else result


def copy(source, target, non_blocking=False):
    getattr(target, "real_tensor", target).copy_(getattr(source, "real_tensor", source))
    return target


def made_on_cpu(op):
    return lambda *args, **kwargs: Pretend(op(*args, **kwargs | {"device": "cpu"}))


kernels = torch.library.Library("aten", "IMPL")
kernels.impl("_copy_from", copy, "PrivateUse1")
for maker in (
    *(aten.empty.memory_format, aten.arange.start, aten.arange.start_step),
    *(getattr(aten, n).default for n in "empty_strided arange linspace eye scalar_tensor".split()),
    *(getattr(aten, n).default for n in "zeros ones full rand randn".split()),
):
    kernels.impl(maker, made_on_cpu(maker), "PrivateUse1")


def caption_and_explain():
    import captionlab
    from captionlab.models.diffusion import explain
    from captionlab.models.settings import THESIS
    from captionlab.ui.notebook import trace_html
    from captionlab.ui.photos import GALLERY

    model = captionlab.load("mc-diffusion")
    assert model.device == DEVICE
    photo = model.encoder.encode(GALLERY / "lark.jpg")
    steered = {"hidden": model.region(photo, "head"), "template": "a ___ bird ...", "samples": 2}
    for changes in (THESIS, {"order": "confidence", "mask": "region"}, steered):
        settings = model.defaults.replace(**changes | {"steps": 3})
        trace = model.generate([photo], settings, trace=True)[0].trace
    explain.candidates(trace, 1, 1), explain.occlusion(trace), trace_html(trace)
    for name, search in [("autoregressive", "beam"), ("autoregressive", "nucleus")] + [
        ("captionant", "greedy")
    ]:
        model = captionlab.load(name)
        trace_html(model.generate([photo], model.defaults.replace(search=search), 0, True)[0].trace)


def train_a_step_of_each(folder):
    from captionlab.data.layouts import load_dataset
    from captionlab.train.recipe import load_recipe
    from captionlab.train.tasks import resolve, task_class
    from captionlab.train.trainer import Trainer
    from tests.made_up import add_part_points, describe_as_birds, make_cub

    add_part_points(make_cub(folder)), describe_as_birds(folder)
    whole = load_dataset(folder)
    dataset = type(whole)(**vars(whole) | {"train": whole.train[:2], "val": whole.val[:1]})
    process = SimpleNamespace(device=DEVICE, num_processes=1, process_index=0)
    process.reduce = lambda values, how: values
    own = {"tokenizer": ["model.codes=8"], "captionant": ["train.steps=2"]}
    for name in (
        *("mc-diffusion", "autoregressive", "captionant"),
        *("tokenizer", "pixel-tokenizer", "locator", "matcher"),
    ):
        small = ["train.batch_size=2", "train.precision=fp32", "data.min_count=1"]
        recipe = resolve(load_recipe(name, [*small, *own.get(name, [])]))
        trainer = Trainer(task_class(recipe.kind)(recipe, dataset), process)
        for _ in range(1 + (name == "captionant")):  # Its second step is the adversarial one.
            trainer.advance()
        trainer.task.validate(trainer.average)
        trainer.task.export(trainer.average, folder / name)


if __name__ == "__main__":
    import captionlab.hardware

    captionlab.hardware.best_device = lambda: DEVICE
    torch.ones(2, device=DEVICE) + torch.ones(2)
    assert faults.pop().startswith("mixed devices"), "the device would notice nothing"
    caption_and_explain()
    with tempfile.TemporaryDirectory() as scratch:
        train_a_step_of_each(Path(scratch))
    sys.exit("\n".join(sorted(faults)) or 0)
