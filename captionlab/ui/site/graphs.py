"""A Python function on tensors as an ONNX graph, which the page calls by the same names."""

import io
import logging
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from captionlab.errors import UserError

OPSET = 20
SMALL = 1024  # weights with fewer numbers are not worth storing in float16
ROUNDED = True  # as the second argument of `graph`, whose keywords all name inputs

Function = Callable[..., Mapping[str, Tensor]]


class NotExportable(UserError):
    """Something that the page cannot run. It is left out, with this line."""


def graph(function: Function, rounded: bool = False, /, **examples: Tensor) -> bytes:
    """`function` takes tensors like the `examples`, by name, and returns tensors by name.

    Weights are stored in float16 where that loses nothing, or everywhere if `rounded`.
    """
    # The exporter would take one tensor that is given twice for one input.
    inputs = {name: example.clone() for name, example in examples.items()}
    with torch.no_grad(), _quietly():
        outputs = list(function(**inputs))
        try:
            program = torch.onnx.export(
                _Call(function, list(inputs)).eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=outputs,
                opset_version=OPSET,
                dynamo=True,
                optimize=False,
                verbose=False,
            )
            assert program
            # The optimiser pays only where there are weights, and it breaks the schedule's graphs.
            weights = program.model_proto.graph.initializer
            if any(math.prod(weight.dims) >= SMALL for weight in weights):
                program.optimize()
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise NotExportable(f"It cannot be exported to ONNX: {cause:.200}") from error
    model = program.model_proto
    _halve_weights(model.graph, rounded)
    _drop_notes(model.graph)
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


class _Call(nn.Module):
    def __init__(self, function: Function, names: list[str]) -> None:
        super().__init__()
        self.function, self.names = function, names

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        with _FixedShapes():
            return tuple(self.function(**dict(zip(self.names, tensors, strict=True))).values())


class _FixedShapes(TorchFunctionMode):
    """Stands in for the torch functions that ONNX lacks, in the forms in which we call them."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = kwargs or {}
        if func is Tensor.unique and options.get("return_inverse"):
            # It only saves work, and its shape would depend on the values: take each as distinct.
            return args[0].flatten(), torch.arange(args[0].numel()).view_as(args[0])
        if func is torch.searchsorted and options == {"right": True}:
            return (args[0][..., None, :] <= args[1][..., None]).long().sum(-1)
        if func is Tensor.argsort and len(args) == 1 and options.keys() <= {"stable"}:
            return args[0].topk(args[0].shape[-1], largest=False).indices  # ONNX's is stable.
        return func(*args, **options)


def _halve_weights(graph: onnx.GraphProto, rounded: bool) -> None:
    """The runtime casts them back as it loads, so all arithmetic stays in float32."""
    for weight in graph.initializer:
        values = onnx.numpy_helper.to_array(weight)
        if values.dtype != np.float32 or values.size < SMALL:
            continue
        half = values.astype(np.float16)
        if rounded or np.array_equal(half, values):
            name, stored = weight.name, f"{weight.name}.half"
            weight.CopyFrom(onnx.numpy_helper.from_array(half, stored))
            cast = onnx.helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)


def _drop_notes(graph: onnx.GraphProto) -> None:
    """The exporter notes a stack trace on each node, which would publish this machine's paths."""
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        part.ClearField("metadata_props")


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own internals, and prints the whole graph when it fails."""
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
