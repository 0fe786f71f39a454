"""Gets a dataset's archives: each download resumes, and is checked before it is used."""

import hashlib
import shutil
import time
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import httpx

from captionlab.data.archive import untar, unzip
from captionlab.errors import UserError
from captionlab.progress import bar

ATTEMPTS = 4  # in a row that bring no new byte
PAUSE_SECONDS = 2


@dataclass(frozen=True)
class Archive:
    """`source` is an address or a file. With no sum, only a zip's own checksums are checked."""

    name: str
    source: str
    md5: str = ""
    md5_flag: str = ""  # the command's flag for another sum
    sha256: str = ""  # for a file that is code, where MD5 is too weak
    parts: tuple[str, ...] = ()  # the files and folders in it that a dataset is made of


def lay_out(folder: Path, archives: Iterable[Archive]) -> None:
    """Move each archive's `parts` into `folder`, whole. One whose parts are there is skipped."""
    folder.mkdir(parents=True, exist_ok=True)
    scratch = folder / ".unpacked"
    shutil.rmtree(scratch, ignore_errors=True)  # left by a kill
    for archive in archives:
        if missing := [part for part in archive.parts if not (folder / part).exists()]:
            unpack = unzip if archive.name.endswith(".zip") else untar
            try:
                unpack(fetch(archive, folder), scratch / "archive")
                for part in missing:
                    _find(part, scratch, archive).rename(folder / part)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)


def _find(part: str, scratch: Path, archive: Archive) -> Path:
    """The topmost file or folder of that name. CUB's captions are in a zip within the zip."""
    if inner := next(scratch.rglob(f"{part}.zip"), None):
        unzip(inner, scratch / f"inner-{part}")
    if not (found := list(scratch.rglob(part))):
        raise UserError(f"{archive.source} is not {archive.name}: it has no {part}.")
    return min(found, key=lambda path: len(path.parts))


def fetch(archive: Archive, folder: Path) -> Path:
    """The verified archive: the given file, the one in `folder`, or a download to there."""
    remote = archive.source.startswith(("http://", "https://"))
    path = folder / archive.name if remote else Path(archive.source).expanduser()
    if path.exists() or not remote:
        if fault := _fault(path, archive):
            again = "Remove it to have it downloaded" if remote else "Get it again"
            raise UserError(f"{path} {fault}. {again}.{_other_sum(archive)}")
        return path
    partial = path.with_name(f"{path.name}.part")
    _download(archive, partial)
    if fault := _fault(partial, archive):
        partial.unlink()
        remedies = _by_hand(archive, folder) + _other_sum(archive)
        raise UserError(f"The download of {archive.name} {fault}. {remedies}")
    return partial.rename(path)


def _fault(path: Path, archive: Archive) -> str:
    with path.open("rb") as file:
        if archive.sha256:
            found = hashlib.file_digest(file, "sha256").hexdigest()
            return "" if found == archive.sha256 else f"has the wrong SHA-256 sum, {found}"
        if not archive.md5:
            return "" if zipfile.is_zipfile(file) else "is cut off, or is not a zip"
        md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    return "" if md5 == archive.md5.lower() else f"has the MD5 sum {md5}, not {archive.md5}"


def _download(archive: Archive, partial: Path) -> None:
    partial.touch()
    failures = furthest = 0
    while True:
        try:
            return _download_rest(archive, partial)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            size = partial.stat().st_size
            failures, furthest = (1 if size > furthest else failures + 1), max(size, furthest)
            status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else 0
            if failures == ATTEMPTS or 0 < status < 500:
                cause = f"HTTP {status}" if status else str(error) or type(error).__name__
                raise UserError(
                    f"{archive.name} could not be downloaded ({cause}). The same command resumes. "
                    + _by_hand(archive, partial.parent)
                ) from error
            time.sleep(PAUSE_SECONDS)


def _download_rest(archive: Archive, partial: Path) -> None:
    have = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with httpx.stream(
        "GET", archive.source, headers=headers, follow_redirects=True, timeout=60
    ) as response:
        if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # It was whole already.
        response.raise_for_status()
        if response.status_code != httpx.codes.PARTIAL_CONTENT:
            have = 0  # This server cannot resume.
        rest = int(response.headers.get("content-length", 0))
        total = have + rest if rest else None
        with (
            bar(archive.name, total, "B", have) as progress,
            partial.open("ab" if have else "wb") as file,
        ):
            for chunk in response.iter_raw():
                progress.update(file.write(chunk))
                file.flush()  # Admin reads the progress from the file's size.


def _other_sum(archive: Archive) -> str:
    """A mirror that packed the same files anew has another sum."""
    remedy = f" If it is another packing that you trust, give its sum with {archive.md5_flag}."
    return remedy if archive.md5 and archive.md5_flag else ""


def _by_hand(archive: Archive, folder: Path) -> str:
    return f"A browser can also save {archive.source} as {folder / archive.name}."
