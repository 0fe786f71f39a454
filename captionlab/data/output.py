"""The one way to write a file that a person named, and the one rule for what may be replaced.

The rule: only an earlier output of the same kind, as captionlab left it. Anything else raises
`Occupied`, unless the person has said `--force` or `overwrite=True`.

Make an `Output` before the work, so that a refusal comes first. Then `write` it whole, or `append`
to it while `locked`.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from captionlab.data.store import atomic, try_writing
from captionlab.errors import UserError, reason

_forced = ContextVar("forced", default=False)


class Occupied(UserError):
    """A place that holds something which writing there would lose. `why` says what."""

    def __init__(self, why: str) -> None:
        way = "Choose another name, or replace it with --force (in Python, overwrite=True)."
        super().__init__(f"{why} {way}")


@contextmanager
def overwriting(allowed: bool) -> Iterator[None]:
    """Around a command or a call: the person's `--force`, for all that it writes."""
    token = _forced.set(allowed or _forced.get())
    try:
        yield
    finally:
        _forced.reset(token)


def unless_forced() -> AbstractContextManager[None]:
    """Around a check that raises `Occupied`. Under `--force`, the code after it runs instead."""
    return suppress(Occupied) if _forced.get() else nullcontext()


class Output:
    """A file to be written. `kind` names it in messages, as in "a plot" or "a sweep".

    A format that says what it is, such as a sweep's, gives `recognise`. A plot or a CSV file
    cannot be told from a person's own by its content, so a hidden stamp beside it holds its kind
    and a digest of its bytes.
    """

    def __init__(
        self, path: str | Path, kind: str, recognise: Callable[[Path], bool] | None = None
    ) -> None:
        self.path = Path(path).expanduser()
        self.kind = kind
        self._recognise = recognise
        self._real = Path(os.path.realpath(self.path))  # A symlink stays, and its target changes.
        self.check()

    def check(self) -> None:
        """Refuse a path that cannot be written, or whose content would be lost."""
        with self._faults_named():
            if self.path.is_dir():
                raise UserError(f"{self.path} is a folder; name a file.")
            if self._is_stream():
                return
            with unless_forced():
                if self._is_filled() and not self._is_earlier_output():
                    raise Occupied(
                        f"{self.path} exists, and is not {self.kind} as captionlab wrote it."
                    )
            if self._real.exists():
                self._real.open("r+b").close()
            nearest_folder = next(folder for folder in self._real.parents if folder.exists())
            try_writing(nearest_folder)

    def has_content(self) -> bool:
        """Whether there is an earlier output to resume or replace."""
        return self._is_filled() and self._is_earlier_output()

    def write(self, content: str | bytes) -> None:
        """Replace the file in one step. Text is written as UTF-8, with its line ends unchanged."""
        data = content.encode() if isinstance(content, str) else content
        self.check()  # The work may have taken hours.
        with self._faults_named():
            if self._is_stream():
                self._write_stream(data)
                return
            with atomic(self._real, shared=True) as partial:
                partial.write_bytes(data)
        if not self._recognise:
            with suppress(OSError), atomic(self._beside("captionlab"), shared=True) as stamp:
                stamp.write_bytes(self._stamp(data))  # Without it, the file is merely kept.

    @contextmanager
    def locked(self) -> Iterator[Self]:
        """Be the only writer of a file that grows. Read what it holds inside this block."""
        if self._is_stream():
            raise UserError(f"{self.path} is not a plain file, which {self.kind} needs to resume.")
        with self._faults_named():
            self._real.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock = FileLock(self._beside("lock")).acquire(timeout=0)
            except Timeout:
                raise UserError(
                    f"Another command is writing to {self.path}. "
                    "Wait until it ends, or choose another name."
                ) from None
        with lock:
            self.check()
            yield self

    def append(self, line: str) -> None:
        """Add a line and see it onto the disk. Such a file needs `recognise` to be resumed."""
        with self._faults_named(), self._real.open("ab") as file:
            file.write(line.encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def _beside(self, suffix: str) -> Path:
        return self._real.with_name(f".{self._real.name}.{suffix}")

    def _stamp(self, data: bytes) -> bytes:
        return f"{hashlib.sha256(data).hexdigest()} {self.kind}\n".encode()

    def _is_filled(self) -> bool:
        return self._real.is_file() and self._real.stat().st_size > 0

    def _is_earlier_output(self) -> bool:
        with suppress(UserError, FileNotFoundError):
            if self._recognise:
                return self._recognise(self.path)
            return self._beside("captionlab").read_bytes() == self._stamp(self._real.read_bytes())
        return False

    def _is_stream(self) -> bool:
        """A pipe, a device, or the file to which the shell sends our standard output."""
        return self.path.exists() and (not self.path.is_file() or self._is_standard_output())

    def _is_standard_output(self) -> bool:
        with suppress(OSError):
            return os.path.samestat(self.path.stat(), os.fstat(1))
        return False

    def _write_stream(self, data: bytes) -> None:
        sys.stdout.flush()
        # Opened again by name, a redirected standard output would be overwritten by the next print.
        stream = os.fdopen(os.dup(1), "wb") if self._is_standard_output() else self.path.open("wb")
        with stream:
            stream.write(data)

    @contextmanager
    def _faults_named(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise UserError(f"{self.path} cannot be written: {reason(error)}.") from None
