"""Turns a visitor's choices into the tab's first screen."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from captionlab.errors import UserError
from captionlab.evaluation.judges import JUDGES
from captionlab.evaluation.metrics.names import JUDGE_METRICS
from captionlab.evaluation.sweeps.curves import curves_of, point_rows
from captionlab.evaluation.sweeps.grid import Point
from captionlab.evaluation.sweeps.table import csv_frame
from captionlab.evaluation.table import render
from captionlab.experiments.reproduce.claim import conclude, twin_curves
from captionlab.models.guidance import RULES
from captionlab.ui.lru import Lru
from captionlab.ui.shared import Shared
from captionlab.ui.tradeoff import figures, panels
from captionlab.ui.tradeoff.panels import Captioned
from captionlab.ui.tradeoff.runner import LOST, Runner
from captionlab.ui.tradeoff.scene import Choices, Scene
from captionlab.ui.tradeoff.shelf import TWINS, shelf

PAGE = 4  # captions
ABOUT_TWINS = (
    "Each rule has a model that was fine-tuned for it alone, and samples as the thesis does. "
    "Each point is the mean of two such models."
)
ABOUT_GUIDANCE = (
    "What guidance buys, and what it costs",
    "To test the thesis's claim, a sweep needs a judge, classifier-free guidance from γ 1 upwards, "
    "and masked or masked-contrast.",
)
ABOUT_PASSES = (
    "What each pass of the network buys",
    "A sampler that writes several words in a pass needs fewer passes, but those words cannot see "
    "each other. The best sampler is the one nearest the top left.",
)


class Viewer:
    def __init__(self, shared: Shared, runner: Runner) -> None:
        self.shared, self.runner = shared, runner
        self.samples = shared.dataset.by_id() if shared.dataset else {}
        self._examples: Lru[list[Captioned]] = Lru(64)

    def draw(self, text: str, own: Mapping[str, str]) -> tuple[Any, ...]:
        """The toolbar, the claim, our plot, the thesis's, and the list of curves."""
        key, scene = self._scene(text)
        titles = {key: shipped.title for key, shipped in shelf().items()}
        metrics = shelf()[key].metrics if key in shelf() else scene.sweep.metrics if scene else []
        toolbar = panels.toolbar(titles, own, key, metrics, scene)
        if scene is None:
            lost = self.runner.get(key) is None
            empty = figures.empty_figure("" if lost else "This sweep has no points yet.")
            headline = panels.heading("Your sweep", LOST * lost)
            return toolbar, headline, empty, figures.thesis_figure("bleu4", "clipscore"), ""
        plotted = [n for n in scene.sweep.judges if {scene.x, scene.y} & set(JUDGE_METRICS[n])]
        about = " ".join([f"{scene.sweep.describe()}.", *(JUDGES[name].help for name in plotted)])
        plots = figures.our_figure(scene), figures.thesis_figure(scene.x, scene.y)
        return toolbar, _headline(key, scene), *plots, panels.curves_panel(scene, about)

    def describe(self, text: str) -> str:
        """The chosen point's panel."""
        key, scene = self._scene(text)
        if scene is None:
            return ""
        return panels.point_panel(scene, *self._captions(key, scene, Choices.read(text).page))

    def carry(self, text: str) -> list[Any]:
        """Open the chosen point's settings in Explore."""
        scene = self._required(text)
        model, settings = self._run_of(scene)
        return self.shared.to_explorer(model, scene.point["seed"], **settings)

    def export(self, text: str) -> tuple[str, str]:
        """The sweep as CSV, and a name for its files."""
        sweep = self._required(text).sweep
        header = sweep.header
        photos = f"{len(header['photos'])}-{header['split']}-photos"
        name = "-".join(filter(None, [header["model"].replace("/", "-"), photos, header["judge"]]))
        return render(csv_frame(sweep), "csv"), f"sweep-{name}"

    def _scene(self, text: str) -> tuple[str, Scene | None]:
        """The sweep's key, and its scene once it has a point."""
        choices = Choices.read(text)
        key = choices.sweep or next(iter(shelf()), "")
        sweep = (
            shelf()[key].having(choices.x, choices.y) if key in shelf() else self.runner.sweep(key)
        )
        return key, Scene.of(sweep, choices, key == TWINS) if sweep and sweep.points else None

    def _required(self, text: str) -> Scene:
        if not (scene := self._scene(text)[1]):
            raise UserError("This sweep has no points yet.")
        return scene

    def _captions(self, key: str, scene: Scene, page: int) -> tuple[list[Captioned], str]:
        """A page of captions whose photos are on this server, and a remark on them."""
        photos: list[str] = scene.sweep.header["photos"]
        written = dict(zip(photos, _row(scene)["captions"], strict=False))
        if here := [photo for photo in written if photo in self.samples]:
            return [self._with_photo(photo, written[photo]) for photo in _page(here, page)], ""
        model, settings = self._run_of(scene)
        subject = shelf()[key].subject if key in shelf() else None
        gallery = [p for p in self.shared.photos.examples.values() if p.subject == subject]
        if model is None or not gallery:
            bare = [Captioned(written[photo], photo) for photo in _page(list(written), page)]
            return bare, "" if bare else "Only the scores of these models are shipped."
        chosen, seed = _page(gallery, page), scene.point["seed"]

        def caption() -> list[Captioned]:
            captioner = self.shared.model(model)
            with self.shared.gate.request():
                encoded = [photo.encoded(captioner.encoder) for photo in chosen]
                results = captioner.generate(encoded, captioner.defaults.replace(**settings), seed)
            pairs = zip(chosen, results, strict=True)
            return [Captioned(r.caption, f"{p.name}. {p.credit}", p.load()) for p, r in pairs]

        found = self._examples.get_or_make(
            (scene.sweep.path, scene.point["offset"], chosen[0].id), caption
        )
        return found, "These are the gallery's photos, captioned with this point's settings."

    def _with_photo(self, photo_id: str, caption: str) -> Captioned:
        name = photo_id.rpartition("/")[2]
        with suppress(UserError):
            return Captioned(caption, name, self.samples[photo_id].load())
        return Captioned(caption, name)

    def _run_of(self, scene: Scene) -> tuple[str | None, dict[str, Any]]:
        """The chosen point's model, if the app has it, and its settings."""
        header, row = scene.sweep.header, _row(scene)
        point = Point.of(row)
        settings = (row.get("settings") or header["settings"]) | dict(point.changes)
        settings |= {"guidance": point.guidance, "gamma": point.gamma}
        if RULES[point.guidance].mask_rate is None:
            settings["mask_rate"] = point.mask_rate
        name = point.other_model or header["model"]
        return (name if name in self.shared.model_names() else None), settings


def _headline(key: str, scene: Scene) -> str:
    if scene.x == "passes":
        return panels.heading(*ABOUT_PASSES)
    judged = scene.judged
    curves = twin_curves(scene.sweep) if key == TWINS else curves_of(point_rows(scene.sweep))
    if not (judged and (found := conclude(curves, judged))):
        return panels.heading(*ABOUT_GUIDANCE)
    aside = ABOUT_TWINS if key == TWINS else _of_twins() if key in shelf() else ""
    return panels.claim_panel(found, aside)


@cache
def _of_twins() -> str:
    """One model answers for both rules in a subject's sweep. The twins are the stricter test."""
    found = (
        conclude(twin_curves(shelf()[TWINS].sweeps[0]), "clipscore") if TWINS in shelf() else None
    )
    return f"With a model trained for each rule (Twins): {found.answer.lower()}" if found else ""


def _row(scene: Scene) -> dict[str, Any]:
    return scene.sweep.whole(scene.point.seeds[0])


def _page(items: list[Any], page: int) -> list[Any]:
    """Each page spans the whole list, whose neighbours are often alike."""
    pages = max(-(-len(items) // PAGE), 1)
    return items[page % pages :: pages]
