"""The tables of named entries that a researcher can add to. Nothing here imports torch."""

import re
import runpy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from captionlab.errors import UserError
from captionlab.faults import Check, blamed, described, guarded

PLUGIN_MODULE = "captionlab_plugin"  # the `__name__` of each plugin
PLUGINS: list[Path] = []  # those that were loaded, for the trainers that Admin starts


@dataclass(frozen=True)
class Entry:
    """A table's own kind of entry may add traits, each with a default that is always safe."""

    function: Callable[..., Any]
    help: str = ""


E = TypeVar("E", bound=Entry)
T = TypeVar("T")
Loader = Callable[[], Callable[..., Any]]  # imports the function or class of an entry


class Table(Generic[E]):
    """Entries by name, in the order in which they were added."""

    def __init__(self, noun: str, kind: type[E], check: Check | None = None) -> None:
        """`check` says what an entry must return. It is applied to every `call`."""
        self.noun, self.kind, self.check = noun, kind, check
        self.entries: dict[str, E | Loader] = {}
        self._built_in: frozenset[str] = frozenset()

    def add(self, name: str, function: Callable[..., Any], **traits: Any) -> None:
        """A name may be added again, as when a notebook cell is rerun, unless it is built in."""
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,39}", name):
            raise UserError(f"A name is up to 40 letters, digits and hyphens, not {name!r:.60}.")
        if name in self._built_in:
            raise UserError(f"The {self.noun} {name} is built in. Give yours another name.")
        if not callable(function):
            raise UserError(f"The {self.noun} {name} should be a function.")
        known = self.kind.__dataclass_fields__.keys() - {"function"}
        if unknown := traits.keys() - known:
            raise UserError(
                f"A {self.noun} has no {min(unknown)}; it has {', '.join(sorted(known))}."
            )
        self.entries[name] = self._entry(function, **traits)

    def loader(self, name: str) -> Callable[[Loader], None]:
        """A decorator that adds a built-in entry, which is imported only when it is looked up."""

        def add(load: Loader) -> None:
            self.entries[name] = load
            self._built_in |= {name}

        return add

    def seal(self) -> None:
        """Mark the entries so far as built in: stored files rely on what their names mean."""
        self._built_in = frozenset(self.entries)

    def added(self) -> list[str]:
        """The names that are not built in."""
        return [name for name in self if name not in self._built_in]

    def helps(self) -> dict[str, str]:
        return {name: self[name].help for name in self}

    def is_built_in(self, name: str) -> bool:
        return name in self._built_in

    def checked(self, name: str) -> str:
        """`name`, for a pydantic validator."""
        if name not in self.entries:
            raise ValueError(
                f"should be {', '.join(self)}, or the name of a {self.noun} that a --plugin adds"
            )
        return name

    def __getitem__(self, name: str) -> E:
        if name not in self.entries:
            raise UserError(
                f"There is no {self.noun} named {name!r:.60}: {', '.join(self)} are registered. "
                "If a plugin adds it, load that with --plugin FILE."
            )
        entry = self.entries[name]
        return self._entry(entry()) if callable(entry) else entry

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call an entry. What it raises, or a result that fails the check, is put down to it."""
        return self.guarded(name, self[name].function)(*args, **kwargs)

    def guarded(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """A function that stands in for an entry's own, under the same check."""
        return guarded(f"{self.noun} {name}", function, self.check)

    def iterate(self, name: str, check: Check, /, *args: Any, **kwargs: Any) -> Iterator[Any]:
        """`call` an entry that is a generator, and apply `check` to each thing that it yields."""
        who, steps = f"{self.noun} {name}", self.call(name, *args, **kwargs)
        if not isinstance(steps, Iterator):
            raise UserError(f"The {who} returned {described(steps)}. It should use yield.")
        with blamed(who, getattr(self[name].function, "__module__", None) or ""):
            for step in steps:
                if wanted := check(step):
                    fault = f"yielded {described(step)}. It should yield {wanted}."
                    raise UserError(f"The {who} {fault}")
                yield step

    def subclass(self, name: str, base: Callable[..., T]) -> type[T]:
        """An entry of a table of classes, each of which derives from the class `base`."""
        found = self[name].function
        if not (isinstance(found, type) and base in found.__mro__):
            raise UserError(
                f"The {self.noun} {name} should be a subclass of {base.__module__}.{base.__name__}."
            )
        return found

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def _entry(self, function: Callable[..., Any], **traits: Any) -> E:
        summary = (function.__doc__ or "").strip().partition("\n")[0]
        return self.kind(function, **{"help": summary} | traits)


# These are here so that `built_in.py` can fill them without importing their users.
SUBJECTS = Table("subject", Entry)  # subclasses of `Subject`
LAYOUTS = Table("dataset layout", Entry)  # (path, encoding) → a `Dataset`, or None if not its own
TASKS = Table("task", Entry)  # subclasses of `Task`
TOKENIZERS = Table("tokenizer", Entry)  # subclasses of `Tokenizer`, by a checkpoint's `kind`


def load_plugin(path: Path) -> None:
    """Run a Python file that calls `register`. Only a person's own command line names one."""
    if not path.is_file():
        raise UserError(f"The plugin {path} is not a file.")
    with blamed(f"plugin {path}", PLUGIN_MODULE):
        runpy.run_path(str(path), run_name=PLUGIN_MODULE)
    PLUGINS.append(path.resolve())
