"""The runs and datasets that Admin may touch. Every name and path from a page passes here."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import count, islice
from pathlib import Path

from filelock import FileLock

from captionlab.data.archive import checkpoint_in, unzip
from captionlab.data.check import check_dataset
from captionlab.data.columns import NO_HINTS, Hints
from captionlab.data.dataset import Dataset
from captionlab.data.layouts import load_dataset
from captionlab.data.scan import is_junk, natural_key
from captionlab.data.store import try_writing
from captionlab.errors import UserError, reason
from captionlab.models.captioner import load_captioner
from captionlab.subject import subjects
from captionlab.train.plan import checked, describe, settled
from captionlab.train.recipe import Recipe, load_recipe, recipe_names
from captionlab.train.start import require_fit
from captionlab.train.tasks import resolve
from captionlab.ui.admin.jobs import Download, TrainingJob
from captionlab.ui.admin.words import fields_asked_for
from captionlab.ui.gate import Gate

UPLOADS = "datasets"
_NAME = re.compile(r"\w([\w .-]{0,62}\w)?")
_MOST_LISTED = 50


@dataclass(frozen=True)
class RunRequest:
    """A new run, as the form asks for it. With no `name`, it is named after its recipe."""

    recipe: str
    data: object
    name: str = ""
    overrides: Sequence[str] = ()
    hints: Hints = NO_HINTS
    processes: int = 1


def built_in_datasets() -> dict[str, Path]:
    """Those of every subject, by name."""
    return {k: v for subject in subjects() for k, v in subject.built_in_datasets().items()}


def shipped_recipe(name: object) -> Recipe:
    """A page's text is never used as the path of a recipe."""
    if name not in recipe_names():
        raise UserError(f"There is no recipe named {name!r:.80}.")
    return load_recipe(str(name))


@dataclass
class Workspace:
    """Runs are the folders in `runs`. Datasets lie under `roots`, or were uploaded."""

    runs: Path
    roots: Sequence[Path] = ()
    gate: Gate = field(default_factory=Gate)
    _refusal: str = field(default="", init=False)

    @property
    def uploads(self) -> Path:
        return self.runs / UPLOADS

    def downloads(self) -> list[Download]:
        """One for each public dataset of each subject."""
        sources = (source for subject in subjects() for source in subject.public_datasets)
        return [Download(self.uploads, source) for source in sources]

    def jobs(self) -> list[TrainingJob]:
        """The runs, the latest to change first."""
        folders = sorted(_folders(self.runs), key=_last_change, reverse=True)
        return [job for job in map(TrainingJob, folders) if job.exists() and not job.was_refused()]

    def refusal(self) -> str:
        """Why the latest new run could not start, if it could not.

        Some faults are found only by the trainer. The folder of such a start is removed here.
        """
        for job in map(TrainingJob, _folders(self.runs)):
            if job.was_refused():
                self._refusal = job.status().cause
                shutil.rmtree(job.folder, ignore_errors=True)
        return self._refusal

    def job(self, name: object) -> TrainingJob:
        """The run of this name. It is looked up, so that no name is ever made into a path."""
        for job in self.jobs():
            if job.name == name:
                return job
        raise UserError(f"There is no run named {name!r:.80}.")

    def datasets(self) -> list[Path]:
        """Folders to offer: the uploads, each root, and the folders directly in a root."""
        unready = [download.data for download in self.downloads() if not download.is_ready()]
        found = [path for path in _folders(self.uploads) if path not in unready]
        for root in self.roots:
            found += [root, *islice(_folders(root), _MOST_LISTED)]
        return list(dict.fromkeys(found))

    def dataset(self, path: object) -> Path:
        """`path`, if it is a built-in dataset, a folder under a root or an upload."""
        if not path:
            raise UserError("Choose a dataset, or upload one as a zip.")
        for name, home in built_in_datasets().items():
            if path in (name, str(home)):  # A folder of that name would be read in its place.
                return home if Path(name).exists() else Path(name)
        folder = _inside(str(path), [*self.roots, self.uploads])
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. Choose another dataset.")
        return folder

    def add_upload(self, archive: Path) -> Path:
        """Unpack a zip into a new folder among the uploads. One that cannot train is not kept."""
        name = _unused(self.uploads, _stem(archive, "dataset"))
        folder = self.uploads / f".{name}"  # Hidden folders are not offered.
        shutil.rmtree(folder, ignore_errors=True)
        try:
            unzip(archive, folder)
            if fault := _why_untrainable(folder):
                raise UserError(fault.replace(str(folder.resolve()), archive.name))
            return folder.rename(self.uploads / name)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def add_model(self, archive: Path) -> TrainingJob:
        """Keep the captioner in a zip as a run that has only a best checkpoint."""
        try_writing(self.runs)
        with tempfile.TemporaryDirectory(prefix=".import-", dir=self.runs) as scratch:
            unzip(archive, unpacked := Path(scratch, "zip"))
            checkpoint = checkpoint_in(unpacked, archive.name)
            try:
                load_captioner(checkpoint)
            except UserError as error:
                raise UserError(str(error).replace(str(checkpoint), archive.name)) from None
            self.uploads.mkdir(exist_ok=True)  # so that no run takes its name
            job = TrainingJob(self.runs / _unused(self.runs, _stem(archive, "model")))
            job.folder.mkdir()
            checkpoint.rename(job.folder / "best")
        job.write_record({"imported": True})
        return job

    def remove_run(self, name: object) -> None:
        """Delete a run's folder, with its checkpoints."""
        with self._locked():
            if (job := self.job(name)).status().active:
                raise UserError(f"{job.name} is training. Stop it first.")
            shutil.rmtree(job.folder)

    def remove_upload(self, path: object) -> None:
        """Delete an uploaded or downloaded dataset. A folder under a root is never touched."""
        with self._locked():
            folder = self.dataset(path)
            if folder.parent != self.uploads.resolve():
                raise UserError("Only a dataset that was uploaded or downloaded can be removed.")
            for job in self.jobs():
                if job.status().active and _data_of(job).is_relative_to(folder):
                    raise UserError(f"{job.name} is training on {folder.name}. Stop it first.")
            shutil.rmtree(folder)

    def check(self, request: RunRequest) -> str:
        """What the trainer would say of the dataset. It raises if the dataset cannot be read."""
        recipe, dataset = self._settled(request)
        report = checked(recipe, dataset)
        lines = [describe(recipe), report.text()]
        try:
            report.require_trainable()
        except UserError as error:
            lines.append(str(error))
        return "\n".join(lines)

    def recipe(self, name: str, overrides: Sequence[str]) -> Recipe:
        """A shipped recipe with these settings, resolved. Any path in them is an allowed one."""
        shipped = shipped_recipe(name).flat()
        for override in overrides:
            if not re.fullmatch(r"[a-z_][\w.]*\s*=[^\0\n\r]*", override):
                raise UserError(f"A setting looks like train.steps=500, not {override!r:.80}.")
        recipe = load_recipe(name, overrides)
        paths = recipe.paths()
        for key, value in recipe.flat().items():
            if value != shipped.get(key) and (key in paths or _looks_like_path(key, value)):
                _inside(value, [*self.roots, self.runs])
        return resolve(recipe)

    def plan(self, request: RunRequest) -> list[str]:
        """What follows `captionlab` in a new run's command, all checked."""
        require_fit(self.recipe(request.recipe, request.overrides))
        name = request.name.strip() or _unused(self.runs, request.recipe.replace("/", "-"))
        if name.lower() == UPLOADS:
            raise UserError(f"The name {name} is reserved for uploads. Use another run name.")
        if not _NAME.fullmatch(name):
            raise UserError(f"{name!r:.80} cannot name a run: use letters, digits and dashes.")
        if (self.runs / name).exists() or (self.runs / name).is_symlink():
            raise UserError(f"There is already a run named {name}. Use another run name.")
        arguments = _train(request.recipe, self.dataset(request.data), self.runs / name)
        options = asdict(request.hints) | {"processes": request.processes * (request.processes > 1)}
        arguments += [f"--{key.replace('_', '-')}={v}" for key, v in options.items() if v]
        return [*arguments, "--set", *request.overrides] if request.overrides else arguments

    def start(self, request: RunRequest) -> TrainingJob:
        """Begin a new run, unless the form or a first look at its dataset shows a fault."""
        self.refusal()  # This frees the name of a start that the trainer refused.
        self._refusal = ""
        try:
            self.plan(request)
            self._settled(request)
            with self._idle():
                arguments = self.plan(request)  # Another page may have taken its name meanwhile.
                job = TrainingJob(Path(_option(arguments, "--out")))
                job.launch(arguments)
                return job
        except UserError as error:
            self._refusal = str(error)
            raise

    def resume(self, name: object) -> TrainingJob:
        """Go on from a run's last saved state, under the recipe that it stored."""
        with self._idle():
            job = self.job(name)
            if not job.is_resumable(job.status()):
                raise UserError(f"{job.name} has no saved state to go on from. Start a new run.")
            arguments, begun_on = job.record().get("arguments", []), _data_of(job)
            if begun_on.is_relative_to(self.uploads.resolve()) and not begun_on.exists():
                upload = begun_on.relative_to(self.uploads.resolve()).parts[0]
                raise UserError(
                    f"Its dataset {upload} was removed. Upload it again, as {upload}.zip, "
                    "and then resume."
                    if "." not in upload
                    else f"Its dataset was removed. Get {Path(upload).stem} again, and then resume."
                )
            data = self.dataset(str(begun_on))
            if (stored := job.folder / "recipe.toml").exists():
                options = [word for word in arguments if re.match(r"--[\w-]+=", word)]
                arguments = [*_train(str(stored), data, job.folder), *options]
            job.launch(arguments)
            return job

    def _settled(self, request: RunRequest) -> tuple[Recipe, Dataset]:
        """The dataset, and the recipe as the trainer would settle it on those photos."""
        recipe, folder = self.recipe(request.recipe, request.overrides), self.dataset(request.data)
        dataset = load_dataset(folder, request.hints)
        with self.gate.background():  # It runs models on a dozen photos.
            return settled(recipe, dataset), dataset

    @contextmanager
    def _idle(self) -> Iterator[None]:
        """One job at a time."""
        with self._locked():
            if busy := [job.name for job in self.jobs() if job.status().active]:
                raise UserError(f"{busy[0]} is training. Stop it, or wait for it to finish.")
            yield

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Two pages, or two apps, may press their buttons together."""
        try:
            self.runs.mkdir(parents=True, exist_ok=True)
            with FileLock(self.runs / ".start.lock"):
                yield
        except OSError as error:
            raise UserError(f"{self.runs} cannot be written: {reason(error)}.") from error


def _why_untrainable(folder: Path) -> str:
    """The fault and the check's report. There is none if the form can answer what is asked."""
    report = None
    try:
        report = check_dataset(load_dataset(folder), length=0)
        report.require_trainable()
    except UserError as error:
        if not fields_asked_for(str(error)):
            return f"{error}\n{report.text()}" if report else str(error)
    return ""


def _train(recipe: str, data: Path, out: Path) -> list[str]:
    return ["train", recipe, "--data", str(data), "--out", str(out)]


def _data_of(job: TrainingJob) -> Path:
    arguments = job.record().get("arguments")
    return Path(_option(arguments, "--data") if arguments else job.run.info()["data"])


def _stem(archive: Path, otherwise: str) -> str:
    return re.sub(r"[^\w-]+", "-", archive.stem).strip("-")[:50] or otherwise


def _option(arguments: Sequence[str], name: str) -> str:
    return arguments[arguments.index(name) + 1]


def _inside(path: str, folders: Sequence[Path]) -> Path:
    """`path` with its links followed. The refusal is the same whether or not it exists."""
    try:
        real = Path(path).expanduser().resolve()
        if any(real.is_relative_to(folder.resolve()) for folder in folders):
            return real
    except (OSError, ValueError, RuntimeError):
        pass
    raise UserError(
        f"{path!r:.200} is outside the allowed folders. Upload it as a zip, or choose "
        "what the menus offer. Only the app's start can allow a folder, with --allow DIR."
    )


def _folders(parent: Path) -> list[Path]:
    try:
        found = [p for p in parent.iterdir() if p.is_dir() and not p.is_symlink()]
    except OSError:
        return []
    return sorted((p for p in found if not is_junk(p.name)), key=lambda p: natural_key(p.name))


def _last_change(folder: Path) -> float:
    try:
        return folder.stat().st_mtime
    except FileNotFoundError:  # Another page has just removed it.
        return 0.0


def _unused(parent: Path, stem: str) -> str:
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not (parent / name).exists())


def _looks_like_path(key: str, value: object) -> bool:
    """A plugin's settings do not say which of them are paths."""
    is_text = key != "description" and isinstance(value, str)
    return is_text and bool(re.search(r"[\\/~]|\.\.", str(value)))
