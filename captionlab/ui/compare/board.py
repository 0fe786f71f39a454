"""The timeline and the table, as HTML. `board.js` moves the clock; without it, all is finished."""

from collections.abc import Mapping
from html import escape
from itertools import cycle

from captionlab.evaluation.metrics.flaws import flaws_of
from captionlab.plotting import COLOURS, MODEL_COLOURS
from captionlab.ui.compare.lanes import Lane
from captionlab.ui.messages import note
from captionlab.ui.photos import Photo


def model_colours(names: list[str]) -> dict[str, str]:
    """A shipped model has the same colour everywhere; the others take those that are left."""
    spare = cycle(COLOURS[len(MODEL_COLOURS) :])
    return {name: MODEL_COLOURS.get(name) or next(spare) for name in names}


def message(text: str) -> str:
    return f'<p class="message" role="status">{escape(text)}</p>'


def board(
    photo: Photo, source: str, notice: str, lanes: Mapping[str, Lane], score: str, about: str = ""
) -> str:
    """`source` is the photo's data URL. `score` names the judge's score; `about` explains it."""
    colours = model_colours(list(lanes))
    total = max(lane.latency_ms for lane in lanes.values())
    tracks = "".join(_lane(name, lane, colours[name], total) for name, lane in lanes.items())
    columns = ("Model", "Caption", score, "Forward passes", "Latency", "Parameters")
    head = "".join(f'<th scope="col">{escape(column)}</th>' for column in columns)
    rows = "".join(_row(name, lane, colours[name], columns) for name, lane in lanes.items())
    return f"""{note(_reach_of_noise(lanes))}
<div class="board" data-total="{total}">
  <figure>
    <img src="{source}" alt="{escape(photo.name)}">
    <figcaption>{escape(photo.name)}<small>{escape(photo.credit)}</small></figcaption>
  </figure>
  <div class="timeline">
    {message(notice) if notice else ""}{tracks}
    <input type="range" min="0" max="1000" value="1000" aria-label="Time">
    <div class="clock">
      <button type="button">Replay</button><output>{_ms(total)}</output>
      <small>In slow motion. A bar is as long as its measured time, with a notch a pass.</small>
    </div>
  </div>
</div>
<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>{note(about)}"""


def _reach_of_noise(lanes: Mapping[str, Lane]) -> str:
    moved, fixed = ([n for n, lane in lanes.items() if lane.random == r] for r in (True, False))
    redraws = f"New noise redraws {' and '.join(moved)}." if moved else ""
    leaves = f"It leaves {' and '.join(fixed)}" if moved else "New noise leaves these lanes"
    return (
        f"{redraws} {leaves} alone, as these settings use no noise.".strip() if fixed else redraws
    )


def _badges(caption: str) -> str:
    return "".join(f"<mark>{flaw}</mark>" for flaw in flaws_of(caption))


def _lane(name: str, lane: Lane, colour: str, total: float) -> str:
    """Only the whole is timed, so the drafts are spread evenly over it."""
    last = len(lane.drafts) - 1
    drafts = []
    for index, draft in enumerate(lane.drafts):
        words = "".join(map(_word, draft, lane.drafts[-1])).lstrip()
        words += _badges(lane.caption) * (index == last)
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


def _row(name: str, lane: Lane, colour: str, columns: tuple[str, ...]) -> str:
    size = f"{lane.parameters / 1e6:.2f} M"
    judged = f"{lane.score:.1f}{_badges(lane.caption)}"  # A high score must not hide a flaw.
    values = (escape(lane.caption), judged, str(lane.passes), _ms(lane.latency_ms), size)
    cells = "".join(
        f'<td data-label="{escape(column)}">{value}</td>'
        for column, value in zip(columns[1:], values, strict=True)
    )
    return f'<tr style="--colour:{colour}"><th scope="row">{escape(name)}</th>{cells}</tr>'


def _ms(milliseconds: float) -> str:
    return f"{milliseconds:,.1f} ms"
