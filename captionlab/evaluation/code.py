"""A digest of what a plugin does, so that a resumed sweep notices when it has been edited.

It covers a function's bytecode and all that it can reach: defaults, closures, and the helpers and
constants that it names. Comments and line numbers do not count. Installed libraries count by name.
"""

import dis
import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import fields
from pathlib import Path, PurePath
from pkgutil import resolve_name
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import torch

from captionlab.evaluation.models import Model
from captionlab.evaluation.outside import OutsideModel
from captionlab.models.settings import Settings
from captionlab.tables import HOMES, Entry

_LIBRARIES = (
    *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")),
    f"{Path(__file__).parents[1]}{os.sep}",
)
_LOOK_UPS = ("LOAD_GLOBAL", "LOAD_NAME")
_NAMED_BY_SETTINGS = ("guidance", "mask", "order", "schedule", "sampler")


def model_code(model: Model, settings: Settings) -> str:
    """The digest of all the code from outside captionlab that a caption runs, if there is any."""
    if isinstance(model, OutsideModel):
        return code_digest(model.prompt if model.digest else model.function)
    names = {noun: getattr(settings, noun) for noun in _NAMED_BY_SETTINGS}
    names["schedule"] = settings.schedule or getattr(model.config, "schedule", None)
    names["network"] = model.kind
    tables = ((resolve_name(HOMES[noun]), name) for noun, name in names.items() if name)
    plugins = [table[name] for table, name in tables if not table.is_built_in(name)]
    return code_digest(*plugins) if plugins else ""


def code_digest(*values: Any) -> str:
    """The same in every process, for as long as nothing that `values` depend on has changed."""
    digest, waiting = hashlib.sha256(), list(values)
    seen: dict[int, tuple[int, Any]] = {}  # Holding a value keeps its id from being reused.
    while waiting:
        value = waiting.pop()
        if isinstance(value, bytes):
            digest.update(b"<%d bytes>" % len(value) + value)
        elif isinstance(value, str | int | float | PurePath | None):
            digest.update(ascii(value).encode())
        elif id(value) in seen and not isinstance(value, tuple):
            digest.update(b"<again %d>" % seen[id(value)][0])
        else:
            if not isinstance(value, tuple):  # Whether equal tuples are one object is chance.
                seen[id(value)] = len(seen), value
            waiting += [type(value).__name__, *_parts(value)]
    return digest.hexdigest()[:12]


def _parts(value: Any) -> Iterable[Any]:
    """What `value` is made of."""
    match value:
        case FunctionType():
            return _function_parts(value)
        case CodeType():
            return value.co_code, value.co_names, value.co_consts
        case MethodType():
            return value.__func__, value.__self__
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case Entry():
            return [getattr(value, trait.name) for trait in fields(value)]
        case ModuleType() | type() if _is_library(value):
            return [value.__name__]
        case ModuleType() | type():
            own = {k: v for k, v in vars(value).items() if callable(v) or not k.startswith("__")}
            return own, getattr(value, "__bases__", ())
        case torch.Tensor():
            return value.shape, value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
        case Mapping():
            return list(value.items())
        case Set():
            return sorted(map(code_digest, value))
        case list() | tuple():
            return list(value)
    return type(value), _pickled_parts(value)


def _pickled_parts(value: Any) -> Any:
    """What pickle would store of any other object. A lock or an open file has nothing."""
    try:
        reduced = value.__reduce_ex__(2)
    except Exception:  # Each class refuses in its own way.
        return getattr(value, "__dict__", None)
    if isinstance(reduced, str):  # It is known by its name, as a cached function is.
        return reduced, getattr(value, "__wrapped__", None)
    return [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]


def _function_parts(function: FunctionType) -> Iterator[Any]:
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # A variable that has no value yet.
            yield cell.cell_contents
    if not function.__code__.co_filename.startswith(_LIBRARIES):
        known = function.__globals__
        yield {name: known[name] for name in _names(function.__code__) if name in known}


def _names(code: CodeType) -> Iterator[str]:
    """The global names that `code` and the functions inside it look up."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in _LOOK_UPS)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_library(value: ModuleType | type) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__
    package = name.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in sys.stdlib_module_names or file.startswith(_LIBRARIES)
