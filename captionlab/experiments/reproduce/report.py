"""The findings as one HTML page, with each table as a CSV file beside it."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import pandas as pd

from captionlab.data.dataset import Sample, spread
from captionlab.data.output import Output
from captionlab.data.pictures import to_url
from captionlab.evaluation.frames import Row, score_columns
from captionlab.evaluation.metrics.names import JUDGE_METRICS, METRICS
from captionlab.evaluation.sweeps import figure, published
from captionlab.evaluation.sweeps.curves import Curve
from captionlab.evaluation.table import ENDS, TableFile, render
from captionlab.experiments.reproduce.claim import CLAIM, FREE, conclude, trades, twin_curves
from captionlab.experiments.reproduce.experiment import Findings

EXAMPLES, REFERENCES = 5, 3
STYLE = """body { max-width: 1150px; margin: auto; padding: 16px; font: 15px/1.45 system-ui; }
.wide { overflow-x: auto; } table { border-collapse: collapse; font-size: 13.5px; }
td, th { padding: 4px 9px; border-bottom: 1px solid #ddd; text-align: left; }
.number { text-align: right; } small { display: block; color: #59636f; white-space: nowrap; }
figure { display: flex; gap: 16px; align-items: center; margin: 12px 0; }"""
TITLES = {
    "claim": "Does the masked condition lose less BLEU at equal gain?",
    "5.1": "Table 5.1: the models",
    "5.2": "Table 5.2: examples",
    "5.3": "Table 5.3: classifier-free guidance",
    "5.4": "Table 5.4: the masked condition",
}
NOTES = {
    "5.1": "Diffusion models use the thesis's Algorithm 2, and the others their own defaults. The "
    "published figures are on CUB, where its baselines use another split, and its CIDEr of 103 is "
    "hard to square with the rest.",
    "claim": "Gain and loss are from each model's own unguided captions. “BLEU-4 saved” is what "
    "classifier-free guidance loses at the same gain, less that loss. Intervals are paired, 95%, "
    "and cover the photos and the spread of the seeds.",
}


class ThesisReport:
    """Make it before the work: it refuses a folder in which it would replace someone's file."""

    def __init__(self, folder: Path) -> None:
        self.page = Output(folder / "report.html", "a report")
        self.tables = {name: TableFile(folder / f"table-{name}.csv") for name in TITLES}

    def write(self, found: Findings, samples: Sequence[Sample]) -> str:
        """Returns the answer to the thesis's claim."""
        judged, curves = JUDGE_METRICS[found.twins.header["judge"]][0], twin_curves(found.twins)
        answer = str(conclude(curves, judged) or "There is no guided point to test the claim on.")
        shown = spread(samples, EXAMPLES)
        tables = _tables(found, curves, judged) | {"5.2": _examples(found, shown)}
        parts = [
            "<h1>The thesis's results, measured again</h1>",
            f"<p>{escape(found.twins.describe())}.</p>",
            f"<p>The thesis: {escape(CLAIM)}</p><p><b>{escape(answer)}</b></p>",
        ]
        labels = {"answer": "Answer", "gain": f"{METRICS[judged].label} gained"}
        labels |= {"loss": "BLEU-4 lost", "saved": "BLEU-4 saved"}
        digits = dict.fromkeys(("gain", "loss", "saved"), 2)
        for name, title in TITLES.items():
            if name == "5.2":
                body = _pictures(tables[name], shown)
            else:
                body = render(tables[name], "html", labels=labels, digits=digits)
            parts.append(
                f'<h2>{title}</h2><p>{NOTES.get(name, "")}</p><div class="wide">{body}</div>'
            )
        parts += _figures(curves, judged, found.twins.metrics)
        head = (
            f'<!doctype html><meta charset="utf-8"><title>captionlab</title><style>{STYLE}</style>'
        )
        for name, file in self.tables.items():
            file.write(tables[name])
        self.page.write(head + "\n".join(parts))
        return answer


def _tables(found: Findings, curves: Sequence[Curve], judged: str) -> dict[str, pd.DataFrame]:
    keys = list(dict.fromkeys([*published.COLUMNS, judged]))
    systems = list(found.models.items())
    systems += [(b["label"], b) for b in found.twins.baselines]
    systems += [(f"{name}, as published", row) for name, row in published.SYSTEMS.items()]
    claim = [
        {"name": f"{trade.curve.name}, {trade.curve.label(trade.point)}"}
        | score_columns({"gain": trade.gain, "loss": trade.loss, "saved": trade.saved})
        | {"answer": trade.answer}
        for trade in trades(curves, judged)
    ]
    free, masked = ([c for c in curves if (c.rule == FREE) == wanted] for wanted in (True, False))
    return {
        "claim": pd.DataFrame(claim),
        "5.1": _scores(systems, keys),
        "5.3": _scores(_along(free, keys) + _as_published(FREE), keys),
        "5.4": _scores(_along(masked, keys) + _as_published("masked"), keys),
    }


def _scores(rows: Sequence[tuple[str, Row]], keys: Sequence[str]) -> pd.DataFrame:
    """A score that a row lacks stays blank, so that no judge stands in for another."""
    columns = ["name", *(key + end for key in keys for end in ("", *ENDS))]
    return pd.DataFrame([row | {"name": name} for name, row in rows], columns=columns)


def _along(curves: Sequence[Curve], keys: Sequence[str]) -> list[tuple[str, Row]]:
    """Each point once, with its scores averaged over the seeds."""
    points = {point: curve for curve in curves for point in curve.points}
    return [
        (
            "unguided" if point["guidance"] == "none" else f"{curve.name}, {curve.label(point)}",
            point.scores(keys),
        )
        for point, curve in points.items()
    ]


def _as_published(rule: str) -> list[tuple[str, Row]]:
    return [(f"As published, γ {gamma:g}", row) for gamma, row in published.CURVES[rule].items()]


def _examples(found: Findings, shown: Sequence[Sample]) -> pd.DataFrame:
    sweep, row = found.twins, next(iter(found.models.values()))
    captions = dict(zip(sweep.header["photos"], sweep.whole(row)["captions"], strict=True))
    return pd.DataFrame(
        {"photo": sample.id, "caption": captions[sample.id]}
        | {f"reference {n}": text for n, text in enumerate(sample.captions[:REFERENCES], 1)}
        for sample in shown
    )


def _pictures(examples: pd.DataFrame, shown: Sequence[Sample]) -> str:
    return "".join(
        f'<figure><img src="{to_url(sample.load(), 128)}" alt="{escape(sample.id)}"><figcaption>'
        f"<b>{escape(caption)}</b><br>{'<br>'.join(map(escape, sample.captions[:REFERENCES]))}"
        "</figcaption></figure>"
        for sample, caption in zip(shown, examples["caption"], strict=True)
    )


def _figures(curves: Sequence[Curve], judged: str, metrics: Sequence[str]) -> list[str]:
    parts = [
        f"<h2>Figure 5.1: the trade-off</h2><p>Ours, and then as published. {figure.PAIRED}</p>"
    ]
    looks = figure.looks_of(curves)
    for index, x in enumerate(k for k in ("bleu4", "meteor", "rouge_l", "cider") if k in metrics):
        ours = figure.tradeoff_figure(curves, looks, x, judged, [figure.INTERVALS])
        theirs = figure.published_figure(x, "clipscore")
        ours.update_layout(height=540)
        parts.append(ours.to_html(full_html=False, include_plotlyjs=index == 0))
        parts.append(theirs.to_html(full_html=False, include_plotlyjs=False))
    return parts
