"""torch, for the modules that `captionlab --help` imports: it is loaded when it is first used.

Flags and settings are checked against the tables of samplers, rules and masks. Importing torch
with those tables would make help, or the refusal of a typing error, take seconds.
"""

from typing import TYPE_CHECKING, Any

__all__ = ["torch"]


class _LazyTorch:
    def __getattr__(self, name: str) -> Any:
        import torch

        return getattr(torch, name)


if TYPE_CHECKING:
    import torch
else:
    torch = _LazyTorch()
