"""Keeps the import paths of the first release working, for modules that have moved since."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_EVALUATION = {
    **{name: f"metrics.{name}" for name in ("cider", "flaws", "java", "names", "ptb", "statistic")},
    **{name: f"judges.{name}" for name in ("clip", "matcher")},
    **{name: f"sweeps.{name}" for name in ("published", "rescore")},
    **{name: f"speed.{name}" for name in ("frontier", "latency")},
    "judge": "judges",
    "sweep": "sweeps.run",
    "sweep_file": "sweeps.file",
    "sweep_table": "sweeps.table",
    "files": "caption_files.reading",
    "pairing": "caption_files.pairing",
}
MOVED = {
    **{f"evaluation.{old}": f"evaluation.{new}" for old, new in _EVALUATION.items()},
    "train.jobs": "ui.admin.jobs",
    "train.workspace": "ui.admin.workspace",
    "bench.race": "bench.speedup",
    "bench.reference": "models.diffusion.plain_sampler",
}


class _Finder(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        return ModuleSpec(name, self) if package == "captionlab" and rest in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        """An import returns whatever `sys.modules` then holds under its name."""
        new = MOVED[module.__name__.partition(".")[2]]
        sys.modules[module.__name__] = import_module(f"captionlab.{new}")


def keep_old_paths() -> None:
    sys.meta_path.append(_Finder())
