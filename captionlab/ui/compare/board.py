"""The timeline and the table, as HTML. `board.js` moves the clock; without it, all is finished."""

from collections.abc import Mapping
from html import escape
from typing import NamedTuple

from captionlab.data.pictures import to_url
from captionlab.plotting import COLOURS
from captionlab.subject import subjects
from captionlab.ui.compare.lanes import Lane
from captionlab.ui.messages import badges, note
from captionlab.ui.own_photo import NO_JUDGE
from captionlab.ui.photos import Photo

PHOTO_SIDE = 420


def model_colours(names: list[str]) -> dict[str, str]:
    """A subject's first model has the first colour, and so on. The others take those left."""
    places = {name: place for subject in subjects() for place, name in enumerate(subject.models)}
    colours: dict[str, str] = {}
    for name in sorted(names, key=lambda name: name not in places):
        own = COLOURS[places[name] % len(COLOURS)] if name in places else COLOURS[-1]
        free = [colour for colour in (own, *COLOURS[::-1]) if colour not in colours.values()]
        colours[name] = free[0] if free else own
    return {name: colours[name] for name in names}


def message(text: str) -> str:
    return f'<p class="message" role="status">{escape(text)}</p>'


class Scores(NamedTuple):
    """A judge's score of each lane."""

    label: str
    about: str
    by_lane: Mapping[str, float]


def board(photo: Photo, notice: str, lanes: Mapping[str, Lane], scores: Scores | None) -> str:
    colours = model_colours(list(lanes))
    total = max(lane.latency_ms for lane in lanes.values())
    tracks = "".join(_lane(name, lane, colours[name], total) for name, lane in lanes.items())
    cells = {name: _cells(name, lane, scores) for name, lane in lanes.items()}
    columns = ("Model", *next(iter(cells.values())))
    head = "".join(f'<th scope="col">{escape(column)}</th>' for column in columns)
    rows = "".join(_row(name, colours[name], cells[name]) for name in lanes)
    return f"""{note(_reach_of_noise(lanes))}
<div class="board" data-total="{total}">
  <figure>
    <img src="{to_url(photo.load(), PHOTO_SIDE)}" alt="{escape(photo.name)}">
    <figcaption>{escape(photo.name)}<small>{escape(photo.credit)}</small></figcaption>
  </figure>
  <div class="timeline">
    {message(notice) if notice else ""}{tracks}
    <input type="range" min="0" max="1000" value="1000" aria-label="Time">
    <div class="clock">
      <button type="button">Replay</button><output>{_ms(total)}</output>
      <small>In slow motion. A bar is as long as its time, with a notch a pass.
      All were timed together, just now.</small>
    </div>
  </div>
</div>
<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>
{note(scores.about if scores else NO_JUDGE)}"""


def _reach_of_noise(lanes: Mapping[str, Lane]) -> str:
    moved, fixed = ([n for n, lane in lanes.items() if lane.random == r] for r in (True, False))
    redraws = f"New noise redraws {' and '.join(moved)}." if moved else ""
    leaves = f"It leaves {' and '.join(fixed)}" if moved else "New noise leaves these lanes"
    return (
        f"{redraws} {leaves} alone, as these settings use no noise.".strip() if fixed else redraws
    )


def _lane(name: str, lane: Lane, colour: str, total: float) -> str:
    """Only the whole is timed, so the drafts are spread evenly over it."""
    last = len(lane.drafts) - 1
    drafts = []
    for index, draft in enumerate(lane.drafts):
        words = "".join(map(_word, draft, lane.drafts[-1])).lstrip()
        words += badges(lane.caption) * (index == last)
        at = lane.latency_ms * (index / last) if last else 0
        drafts.append(f'<p data-at="{at}"{" hidden" * (index < last)}>{words}</p>')
    shape = f"--colour:{colour};--share:{lane.latency_ms / total:.4f};--passes:{lane.passes}"
    return f"""
<section class="lane" data-ms="{lane.latency_ms}" style="{shape}">
  <h3>{escape(name)} <small>{escape(lane.manner)}</small><b>{_ms(lane.latency_ms)}</b></h3>
  <div class="track"><div class="bar"></div></div>{"".join(drafts)}
</section>"""


def _word(word: str | None, final: str | None) -> str:
    """With the space before it. A masked place is as wide as the word that will fill it."""
    text = word or final or ""
    blank = "" if word else ' class="blank" aria-hidden="true"'
    return f"{' ' * (text != ',')}<span{blank}>{escape(text)}</span>"


def _cells(name: str, lane: Lane, scores: Scores | None) -> dict[str, str]:
    """Its row's HTML, by column."""
    cells = {"Caption": escape(lane.caption)}
    if scores:  # A high score must not hide a flaw.
        cells[scores.label] = f"{scores.by_lane[name]:.1f}{badges(lane.caption)}"
    size = f"{lane.parameters / 1e6:.2f} M"
    costs = {
        "Forward passes": str(lane.passes),
        "Latency": _ms(lane.latency_ms),
        "Parameters": size,
    }
    return cells | costs


def _row(name: str, colour: str, values: Mapping[str, str]) -> str:
    cells = "".join(f'<td data-label="{escape(key)}">{html}</td>' for key, html in values.items())
    return f'<tr style="--colour:{colour}"><th scope="row">{escape(name)}</th>{cells}</tr>'


def _ms(milliseconds: float) -> str:
    return f"{milliseconds:,.1f} ms"
