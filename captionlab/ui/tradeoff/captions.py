"""Some captions of the chosen point, each of which opens in Explore as it is shown here."""

import json
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from typing import NamedTuple, TypeVar

from captionlab.errors import UserError
from captionlab.evaluation.sweeps.grid import Point
from captionlab.models.guidance import RULES
from captionlab.ui.inquiry import Ask
from captionlab.ui.lru import Lru
from captionlab.ui.messages import badges, note
from captionlab.ui.photos import OF_DATASET, Photo
from captionlab.ui.shared import Shared
from captionlab.ui.tradeoff.panels import thumbnail
from captionlab.ui.tradeoff.selection import Selection

PAGE = 3  # captions
# A caption's button holds all that Explore needs, so it opens what stands beside it.
OPEN_JS = """element.addEventListener("click", ({ target }) => {
    if (target.dataset.run) trigger("click", JSON.parse(target.dataset.run));
});"""

T = TypeVar("T")


class CaptionedPhoto(NamedTuple):
    caption: str
    name: str  # the photo's
    photo: Photo | None = None


class PointCaptions:
    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self._written: Lru[list[CaptionedPhoto]] = Lru(64)

    def panel(self, selection: Selection, page: int, subject: str | None) -> str:
        """The sweep's own photos if the server has them, and otherwise the `subject`'s gallery."""
        photos, (origin, stored) = self.shared.photos, _stored(selection)
        is_installed = origin.model in self.shared.model_names()
        gallery = [photo for photo in photos.examples.values() if photo.subject == subject]
        remark = (
            f"{selection.curve.name}, {selection.curve.label(selection.point)}, by {origin.model}"
        )
        if here := [name for name in stored if photos.is_held_out(OF_DATASET + name)]:
            captioned = [
                CaptionedPhoto(stored[name], name.rpartition("/")[2], photos.get(OF_DATASET + name))
                for name in _page(here, page)
            ]
        elif is_installed and gallery:
            chosen, remark = _page(gallery, page), f"{remark}, on the gallery's photos"
            key = selection.sweep.path, selection.point["offset"], chosen[0].id
            captioned = self._written.get_or_make(key, lambda: self._write(origin, chosen))
        else:
            captioned = [CaptionedPhoto(stored[name], name) for name in _page(list(stored), page)]
        if not is_installed:
            remark += ". That model is not installed, so Explore cannot open this point"
        items = "".join(list_item(one, origin if is_installed else None) for one in captioned)
        return f'{note(f"Captions of {remark}.")}<ul class="captions">{items}</ul>'

    def _write(self, origin: Ask, photos: Sequence[Photo]) -> list[CaptionedPhoto]:
        with self.shared.gate.request():
            captions = [self.shared.inquiry(origin, photo).caption() for photo in photos]
        return [
            CaptionedPhoto(caption, f"{photo.name}. {photo.credit}", photo)
            for photo, caption in zip(photos, captions, strict=True)
        ]


def list_item(one: CaptionedPhoto, origin: Ask | None) -> str:
    picture = button = ""
    with suppress(UserError):  # A dataset may list a photo that cannot be read.
        picture = thumbnail(one.photo.load()) if one.photo else ""
    if origin and one.photo and picture:
        run = escape(json.dumps(origin.model_dump(exclude_unset=True) | {"photo": one.photo.id}))
        button = f'<button data-run="{run}">Try it in Explore</button>'
    return (
        f"<li>{picture}<div><p><span>{escape(one.caption)}</span>{badges(one.caption)}</p>"
        f"<small>{button}{escape(one.name)}</small></div></li>"
    )


def _stored(selection: Selection) -> tuple[Ask, dict[str, str]]:
    """The chosen point's first seed: what wrote it, and its captions by their photos' ids."""
    header, row = selection.sweep.header, selection.sweep.whole(selection.point.seeds[0])
    point = Point.of(row)
    settings = (row.get("settings") or header["settings"]) | dict(point.changes)
    settings |= {"guidance": point.guidance, "gamma": point.gamma}
    if RULES[point.guidance].mask_rate is None:
        settings["mask_rate"] = point.mask_rate
    origin = Ask(model=point.other_model or header["model"], seed=point.seed, settings=settings)
    return origin, dict(zip(header["photos"], row["captions"], strict=False))


def _page(items: list[T], page: int) -> list[T]:
    """Each page spans the whole list, whose neighbours are often alike."""
    pages = max(-(-len(items) // PAGE), 1)
    return items[page % pages :: pages]
