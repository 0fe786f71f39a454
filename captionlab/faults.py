"""Calls code that may be a plugin's. A fault in it becomes one line that names it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_tb
from typing import Any, NamedTuple

from captionlab.errors import UserError

# A check gets a result and the positional arguments that it came from. If the result is wrong, it
# says what is wanted, in words that follow "It should return".
Check = Callable[..., str | None]


def guarded(
    who: str, function: Callable[..., Any], check: Check | None = None
) -> Callable[..., Any]:
    """`function`, with its faults put down to `who`, such as "sampler peaks"."""

    def call(*args: Any, **kwargs: Any) -> Any:
        with _blamed(who, function):
            result = function(*args, **kwargs)
        if check and (wanted := check(result, *args)):
            raise UserError(f"The {who} returned {described(result)}. It should return {wanted}.")
        return result

    return call


def guarded_steps(
    who: str, function: Callable[..., Any], check: Check, steps: Any
) -> Iterator[Any]:
    """The same for the `steps` that a generator function yields."""
    if not isinstance(steps, Iterator):
        raise UserError(f"The {who} returned {described(steps)}. It should use yield.")
    with _blamed(who, function):
        for step in steps:
            if wanted := check(step):
                raise UserError(f"The {who} yielded {described(step)}. It should yield {wanted}.")
            yield step


@contextmanager
def _blamed(who: str, function: Callable[..., Any]) -> Iterator[None]:
    """Name a plugin's `function` in what it raises. A fault of our own keeps its traceback."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        module = getattr(function, "__module__", None) or ""
        if module.startswith("captionlab."):
            raise
        lines = [line for line in _lines(error) if line.module == module]
        place = f" ({lines[-1].file.name}, line {lines[-1].number})" if lines else ""
        raise UserError(f"The {who}{place} raised {_cause(error)}") from error


def raised_by_plugin(error: Exception, plugins: Collection[Path]) -> str:
    """The line for an error that came through one of these files, and otherwise nothing."""
    lines = [line for line in _lines(error) if line.file.resolve() in plugins]
    if not lines:
        return ""
    return f"The plugin {lines[-1].file}, line {lines[-1].number}, raised {_cause(error)}"


def described(value: Any) -> str:
    """Such as "a float32 tensor of the shape (1, 20) that holds NaN"."""
    if isinstance(value, dict) and value:
        return f"{{{', '.join(f'{key}: {described(part)}' for key, part in value.items()):.300}}}"
    if not hasattr(value, "shape") or not hasattr(value, "dtype"):
        return " ".join(f"{value!r:.60}".split())
    kind = "tensor" if str(value.dtype).startswith("torch.") else "NumPy array"
    dtype = str(value.dtype).removeprefix("torch.")
    text = f"{'an' if dtype[0] in 'io' else 'a'} {dtype} {kind} of the shape {tuple(value.shape)}"
    if "float" in dtype and (value != value).any():
        return f"{text} that holds NaN"
    if "float" in dtype and (abs(value) == float("inf")).any():
        return f"{text} that holds an infinity"
    if "int" in dtype and 0 not in value.shape:
        return f"{text}, from {value.min()} to {value.max()}"
    return text


def is_tensor(value: Any, shape: tuple[int, ...]) -> bool:
    """Whether `value` is a torch tensor of this shape. Asking does not import torch."""
    return str(getattr(value, "dtype", "")).startswith("torch.") and value.shape == shape


def are_ids(value: Any, shape: tuple[int, ...], size: int) -> bool:
    """Whether `value` is a tensor of this shape that holds whole numbers from 0 to `size` − 1."""
    is_whole = is_tensor(value, shape) and "int" in str(value.dtype)
    return is_whole and bool(((value >= 0) & (value < size)).all())


def check_losses(losses: Any, *arguments: Any, learning: bool = True) -> str | None:
    """A `Check` for named scalars with one called `loss`, which has a gradient when `learning`."""
    if not isinstance(losses, dict) or "loss" not in losses:
        return "a dict of scalar tensors, with one called loss"
    if not all(is_tensor(term, ()) for term in losses.values()):
        return "each loss as a scalar tensor"
    if learning and not losses["loss"].requires_grad:
        return "a loss with a gradient; this one is detached"
    return None


class _Line(NamedTuple):
    module: str | None
    file: Path
    number: int


def _lines(error: Exception) -> list[_Line]:
    return [
        _Line(frame.f_globals.get("__name__"), Path(frame.f_code.co_filename), number)
        for frame, number in walk_tb(error.__traceback__)
    ]


def _cause(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"
