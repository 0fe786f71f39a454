"""Unpacks archives so that no entry can leave its folder, be a link, or fill the disk."""

import hashlib
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from captionlab.data.cache import cache_home
from captionlab.data.scan import DEEPEST, is_junk
from captionlab.errors import UserError, reason

MAX_ENTRIES = 500_000
MAX_RATIO = 100  # Photos hardly compress, and text by about five to one.
_FAULTS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, NotImplementedError)


def unzip(archive: Path, folder: Path) -> None:
    """Unpack into the new `folder`, which appears only when it is whole."""
    with _unpacking(archive, folder) as partial, zipfile.ZipFile(archive) as zipped:
        entries = zipped.infolist()
        size = sum(entry.file_size for entry in entries)
        if len(entries) > MAX_ENTRIES:
            raise UserError(f"{archive.name} has over {MAX_ENTRIES:,} files. Unpack it yourself.")
        if size > max(MAX_RATIO * archive.stat().st_size, 50_000_000):
            raise UserError(
                f"{archive.name} would unpack to over {MAX_RATIO} times its size. "
                "If you trust it, unpack it yourself."
            )
        if size > shutil.disk_usage(partial).free:
            raise UserError(f"{archive.name} needs {size / 1e9:.1f} GB, more than the disk has.")
        for entry in entries:
            if entry.flag_bits & 1:
                raise UserError(f"{archive.name} has a password. Zip it again without one.")
            name = _zip_name(entry)
            target = _target(archive, partial, name, stat.S_ISLNK(entry.external_attr >> 16))
            if target and not name.endswith(("/", "\\")):
                target.parent.mkdir(parents=True, exist_ok=True)
                with zipped.open(entry) as source, target.open("wb") as sink:
                    shutil.copyfileobj(source, sink)


def untar(archive: Path, folder: Path) -> None:
    """The same for a tar file whose checksum is known: it has no index to check its size by."""
    with _unpacking(archive, folder) as partial, tarfile.open(archive, "r|*") as tar:
        for entry in tar:
            target = _target(archive, partial, entry.name, not (entry.isfile() or entry.isdir()))
            if target and (source := tar.extractfile(entry)):
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as sink:
                    shutil.copyfileobj(source, sink)


def unpacked_model(archive: Path) -> Path:
    """The zip's checkpoint, unpacked once into the cache."""
    with archive.open("rb") as file:
        folder = cache_home() / "models" / hashlib.file_digest(file, "sha256").hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            unzip(archive, folder)
    return checkpoint_in(folder, archive.name)


def checkpoint_in(folder: Path, source: str) -> Path:
    """The checkpoint nearest the top of an unpacked zip. Of a run's, that is `best`."""
    found = sorted(
        (weights.parent for weights in folder.rglob("model.safetensors")),
        key=lambda path: (len(path.parts), path),
    )
    # A model that was saved in a folder is older than a run into that folder.
    found = [path for path in found if path / "best" not in found and path / "last" not in found]
    top = [path for path in found if len(path.parts) == len(found[0].parts)]
    if not top or not (top[0] / "config.json").is_file():
        raise UserError(f"{source} holds no model: that is a config.json and a model.safetensors.")
    if len(top) > 1 and [path.name for path in top] != ["best", "last"]:
        raise UserError(f"{source} holds both {top[0].name} and {top[1].name}. Zip one model.")
    return top[0]


@contextmanager
def _unpacking(archive: Path, folder: Path) -> Iterator[Path]:
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # left by a kill
    try:
        partial.mkdir(parents=True)
        yield partial
        partial.rename(folder)
    except (*_FAULTS, UnicodeError) as error:
        raise UserError(f"{archive.name} is no archive, or is damaged ({error}).") from error
    except OSError as error:
        raise UserError(f"{archive.name} cannot be unpacked: {reason(error)}.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _target(archive: Path, folder: Path, name: str, link: bool) -> Path | None:
    """Where an entry goes; None for junk such as `__MACOSX`."""
    parts = [part for part in re.split(r"[\\/]", name) if part not in ("", ".")]
    if link or ".." in parts or name.startswith(("/", "\\")) or any(Path(p).drive for p in parts):
        raise UserError(f"{archive.name} holds {name!r:.80}, a link or a path outside itself.")
    if len(parts) > DEEPEST:
        raise UserError(f"{archive.name} has folders more than {DEEPEST} deep.")
    return folder.joinpath(*parts) if parts and not any(map(is_junk, parts)) else None


def _zip_name(entry: zipfile.ZipInfo) -> str:
    if not entry.flag_bits & 0x800:  # macOS writes UTF-8 names without saying so.
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode("utf-8")
    return entry.filename
