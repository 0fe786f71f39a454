"""The files of the live page: Explore's front end, with the models in a worker behind it."""

import hashlib
import json
import os
import shutil
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from captionlab.data.cache import cache_home
from captionlab.data.download import Archive, fetch
from captionlab.errors import UserError
from captionlab.models.captioner import Captioner, load_captioner
from captionlab.models.diffusion.network import DiffusionNetwork
from captionlab.models.guidance import RULES
from captionlab.models.masks import MASKS
from captionlab.models.settings import Settings
from captionlab.progress import track
from captionlab.subject import ANY_PHOTO, Subject, subject_named, subjects
from captionlab.subjects.birds.subject import Birds
from captionlab.subjects.everyday.subject import Everyday
from captionlab.ui.assets import STATIC, bundle
from captionlab.ui.explore.service import TABLES, galleries, menus
from captionlab.ui.inquiry import MOST_STEPS
from captionlab.ui.lesson import lesson_html
from captionlab.ui.photos import Photo, Photos
from captionlab.ui.recording import FORMAT, KIND, PREVIEW_SIDE
from captionlab.ui.site import offers, photo_graphs
from captionlab.ui.site.graphs import NotExportable
from captionlab.ui.site.model_graphs import ModelGraphs
from captionlab.vision.dino_vq import DinoTokenizer

LARGEST_FILE = 50_000_000  # GitHub warns of larger ones.
NEEDS_THE_APP = (
    "Only the app has attention and occlusion maps, the codebook, several samples, a tolerance, "
    "other orders and schedules, and GIF and HTML files."
)
# ONNX Runtime Web, as npm has it.
VERSION = "1.31.1"
SHA256 = "bdccdb9fbb9ab537247c0c734e9b1d2b1b338b4f2a09faa58f0dc1cfa27c312c"
PUBLIC_REGISTRY = "https://registry.npmjs.org"
# The plain WebAssembly build, which on one thread needs no special headers.
SCRIPT, WASM = "ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm"


@dataclass
class Files:
    """What goes into the folder `live`, by name."""

    contents: dict[str, bytes] = field(default_factory=dict)

    def add(self, name: str, content: bytes) -> dict[str, Any]:
        """Its address changes with its content, so that a browser may keep it for good."""
        self.contents[name] = content
        return {"url": f"{name}?{hashlib.sha256(content).hexdigest()[:16]}", "size": len(content)}

    def add_json(self, name: str, value: Any) -> dict[str, Any]:
        return self.add(name, json.dumps(value, separators=(",", ":")).encode())

    def add_graphs(self, name: str, graphs: Mapping[str, bytes]) -> dict[str, Any]:
        """Graphs that are needed together, end to end, in as few files as a host will take."""
        joined, starts = b"".join(graphs.values()), [0]
        for one in graphs.values():
            starts.append(starts[-1] + len(one))
        parts = [
            self.add(f"{name}-{index}.bin", joined[start : start + LARGEST_FILE])
            for index, start in enumerate(range(0, len(joined), LARGEST_FILE))
        ]
        return {"parts": parts, "graphs": {k: starts[i : i + 2] for i, k in enumerate(graphs)}}


def live_files(
    models: Sequence[tuple[Captioner, Settings]], picks_by_photo: bool
) -> tuple[str, dict[str, bytes], list[str]]:
    """The page, the files of the folder `live`, and a line for each thing that it leaves out.

    `models` has one for each subject. If it `picks_by_photo`, their models of the thesis's method
    join them.
    """
    files, (script, wasm) = Files(), _runtime()
    faithful = [one.subject.faithful_model for one, _ in models if picks_by_photo]
    others = [load_captioner(name) for name in faithful if name]
    exported, left_out = _export([*models, *((one, one.defaults) for one in others)])
    ours = {one.subject.name: one.name for one, _ in models if one.name in exported}
    theses = {one.subject.name: one.name for one in others if one.name in exported}
    if not ours:
        raise UserError(" ".join(left_out))

    graphs = [own for _, _, own in exported.values()]
    choices = {
        "sampler": list(offers.LIVE_SAMPLERS),
        "guidance": [name for name in RULES if all(name in own.rules for own in graphs)],
        "mask": [name for name in MASKS if all(name in own.masks for own in graphs)],
        "hold_repeats": ["on", "off"],
    }
    left_out += _lines_on_entries(choices)
    if picks_by_photo:
        left_out += [
            f"An upload never goes to the subject {subject.name}, which only the app can recognise."
            for subject in subjects()
            if subject.name in ours and type(subject) not in (Birds, Everyday)
        ]
    photos = [photo for photo in Photos(None).examples.values() if photo.subject in ours]

    told, everywhere = {}, " ".join([NEEDS_THE_APP, *left_out])
    for index, (name, (captioner, settings, own)) in enumerate(exported.items()):
        live = replace(captioner, defaults=offers.live_settings(settings, choices))
        told[name] = _model(files, f"model{index}", live, choices, photos, ours)
        told[name] |= {"rules": own.rules, "weights": files.add_graphs(f"model{index}", own.graphs)}
        lines = [offers.replaced(settings, live.defaults), told[name].get("no_uploads", "")]
        left_out += [f"{name}: {line}" for line in lines if line]
        told[name]["about"]["lacks"]["page"] = " ".join([*filter(None, lines), everywhere])
        told[name]["about"]["siblings"] = [
            other for other in exported if other != name and other in captioner.subject.models
        ]

    start: dict[str, Any] = menus()
    start |= {"galleries": galleries(photos), "picks_by_photo": picks_by_photo}
    start["choices"] |= choices
    titles = [one.subject.title or one.subject.name for one in others if one.name in exported]
    manifest = {
        "start": start | {"faithful_subjects": titles},
        "models": told,
        "ours": ours,
        "theses": theses,
        "samplers": offers.samplers(),
        "guiders": offers.guiders(models[0][0], choices),
        "routes": _routes(ours),
        "recording": {"format": FORMAT, "kind": KIND, "network": "diffusion", "others": []},
        "preview_side": PREVIEW_SIDE,
        "fixed": offers.FIXED,
        "most_steps": MOST_STEPS,
        "schema": Settings.model_json_schema()["properties"] | start["options"]["surest"],
        "runtime": {"script": files.add("ort.js", script), "wasm": files.add("ort.wasm", wasm)},
        **_for_uploads(files, list(told.values())),
    }
    worker = f"const SITE = {json.dumps(manifest)};\n{bundle('live/worker.js')}"
    address = json.dumps(files.add("worker.js", worker.encode())["url"])
    page = files.add("page.js", f"const WORKER = {address};\n{bundle('live/page.js')}".encode())
    frame = (STATIC / "live" / "index.html").read_text("utf-8").replace("{script}", page["url"])
    return frame.replace("{lesson}", lesson_html()), files.contents, left_out


def _export(
    models: Sequence[tuple[Captioner, Settings]],
) -> tuple[dict[str, tuple[Captioner, Settings, ModelGraphs]], list[str]]:
    """Those that can be exported, by name, and a line for each of the others."""
    exported, lines = {}, []
    for captioner, settings in track(models, "Exporting the models", "model"):
        network, grid = captioner.network, captioner.encoder.tokenizer.grid
        try:
            offers.require_exportable(captioner)
            if not isinstance(network, DiffusionNetwork):
                raise NotExportable("It is not a diffusion model.")
            exported[captioner.name] = captioner, settings, ModelGraphs(network, grid)
        except NotExportable as error:
            lines.append(f"The model {captioner.name} cannot run in a browser. {error}")
    return exported, lines


def _routes(ours: Mapping[str, str]) -> dict[str, str | None]:
    """The subjects that an upload can go to. A page with one subject has no choice to make."""
    other = ANY_PHOTO if ANY_PHOTO in ours else next(iter(ours))
    birds = (name for name in ours if name != other and type(subject_named(name)) is Birds)
    return {"bird": next(birds, None), "other": other}


def _lines_on_entries(choices: offers.Choices) -> list[str]:
    lacking = {
        key: [n for n in TABLES[key] if n not in choices[key]] for key in TABLES & choices.keys()
    }
    return [
        f"The page has no {TABLES[key].noun} {' or '.join(names)}."
        for key, names in sorted(lacking.items())
        if names
    ]


def _model(
    files: Files,
    stem: str,
    captioner: Captioner,
    choices: offers.Choices,
    photos: Sequence[Photo],
    ours: Mapping[str, str],
) -> dict[str, Any]:
    """A model's part of the manifest, with its examples and its way from an upload to codes."""
    told = offers.model_offer(captioner, choices)
    told["subject"], told["examples"] = captioner.subject.name, {}
    for index, photo in enumerate(track(photos, f"Encoding the examples for {captioner.name}")):
        stored = offers.example(photo, captioner, finished=ours[photo.subject] == captioner.name)
        told["examples"][photo.id] = files.add_json(f"{stem}-example{index}.json", stored)
    subject, tokenizer = captioner.subject, captioner.encoder.tokenizer
    try:
        if type(subject).frame not in (Subject.frame, Birds.frame):
            raise NotExportable(f"Its subject, {subject.name}, frames photos in its own way.")
        graphs = photo_graphs.tokenizer_graphs(tokenizer)
    except NotExportable as error:
        return told | {"no_uploads": f"On this page it captions only the examples. {error}"}
    return told | {
        "encoder": files.add_graphs(f"{stem}-tokenizer", graphs),
        "reads_features": isinstance(tokenizer, DinoTokenizer),
        "frames_bird": type(subject).frame is Birds.frame,
    }


def _for_uploads(files: Files, models: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The large networks, if a model needs them."""
    told: dict[str, Any] = {}
    finds_birds = any(model.get("frames_bird") for model in models)
    if finds_birds or any(model.get("reads_features") for model in models):
        told["backbone"] = files.add_graphs("backbone", photo_graphs.backbone_graphs())
    if finds_birds:
        told["birds"] = files.add_graphs("birds", photo_graphs.bird_graphs())
        told["bird_limits"] = photo_graphs.BIRD_LIMITS
    return told


def _runtime() -> tuple[bytes, bytes]:
    """The runtime's script and WebAssembly. They are downloaded once, and checked at every use."""
    name, folder = f"onnxruntime-web-{VERSION}.tgz", cache_home() / "downloads"
    folder.mkdir(parents=True, exist_ok=True)
    archive = Archive(name, f"{_registry()}/onnxruntime-web/-/{name}", sha256=SHA256)
    with tarfile.open(fetch(archive, folder)) as package:
        script, wasm = (package.extractfile(f"package/dist/{file}") for file in (SCRIPT, WASM))
        assert script and wasm
        return script.read(), wasm.read()


def _registry() -> str:
    """The one that npm would use. Without npm, only its environment variable is read."""
    named = os.environ.get("npm_config_registry") or os.environ.get("NPM_CONFIG_REGISTRY")  # noqa: SIM112
    if not named and (npm := shutil.which("npm")):
        asked = subprocess.run([npm, "config", "get", "registry"], capture_output=True, text=True)
        named = asked.stdout.strip()
    return (named or PUBLIC_REGISTRY).rstrip("/")
