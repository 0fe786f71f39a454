"""Calls code that may be a plugin's. A fault in it becomes one line that names it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_tb
from typing import Any

from captionlab.errors import UserError

# A check gets a result and the positional arguments that it came from. If the result is wrong, it
# says what is wanted, in words that follow "It should return".
Check = Callable[..., str | None]


def guarded(
    who: str, function: Callable[..., Any], check: Check | None = None
) -> Callable[..., Any]:
    """`function`, with its faults put down to `who`, such as "sampler peaks"."""

    def call(*args: Any, **kwargs: Any) -> Any:
        with blamed(who, getattr(function, "__module__", None) or ""):
            result = function(*args, **kwargs)
        if check and (wanted := check(result, *args)):
            raise UserError(f"The {who} returned {described(result)}. It should return {wanted}.")
        return result

    return call


@contextmanager
def blamed(who: str, module: str) -> Iterator[None]:
    """Put what the code of `module` raises down to `who`. A fault of ours keeps its traceback."""
    try:
        yield
    except Exception as error:
        if isinstance(error, UserError) or module.startswith("captionlab."):
            raise
        raise UserError(fault_line(who, module, error)) from error


def fault_line(who: str, module: str, error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    return f"The {who}{place_in(module, error)} raised {type(error).__name__}: {first_line}"


def place_in(module: str, error: Exception) -> str:
    """Such as " (mine.py, line 3)": the last line of `module` that `error` came through, if any."""
    for frame, number in reversed(list(walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__") == module:
            return f" ({Path(frame.f_code.co_filename).name}, line {number})"
    return ""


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
