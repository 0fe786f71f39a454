"""The explorer's photo, captioned and scored at each γ."""

from functools import cached_property
from typing import Any

import gradio as gr
import numpy as np
import pandas as pd

from captionlab.data.dataset import spread
from captionlab.errors import UserError
from captionlab.evaluation.metrics.names import JUDGE_METRICS, OF_THE_SET
from captionlab.evaluation.metrics.references import References
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.table import render
from captionlab.experiments.reproduce.claim import FREE
from captionlab.models.guidance import RULES
from captionlab.progress import Progress
from captionlab.ui.inquiry import Inquiry
from captionlab.ui.messages import note, on
from captionlab.ui.own_photo import NO_JUDGE, judge_of, upload_button, with_fresh_view
from captionlab.ui.photos import Photo
from captionlab.ui.shared import Shared
from captionlab.ui.tradeoff.figures import photo_figure
from captionlab.ui.tradeoff.panels import heading, panel, thumbnail
from captionlab.ui.tradeoff.runner import ignores_gamma
from captionlab.ui.tradeoff.selection import Choices

TITLE = "One photo at each γ"
GAMMAS = (0.0, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
MOST_REFERENCES, MOST_CHARACTERS = 20, 10_000
MOST_REMEMBERED = 20  # photos' references
CORPUS = 400  # photos, whose references tell CIDEr which words are rare

# What the browser keeps: the typed `references`, by `_key` of their photo.
Memory = dict[str, Any]


class OnePhoto:
    """It follows the axes of the main plot's `choices` where it can."""

    def __init__(self, shared: Shared, choices: gr.HTML) -> None:
        self.shared = shared
        memory = gr.BrowserState({}, storage_key="captionlab-one-photo", secret="captionlab")
        shown = gr.State("")  # `_key` of the photo
        with gr.Row(elem_id="one-photo"):
            title = panel(heading(TITLE), elem_id="photo-title")
            uploaded = upload_button()
        with gr.Row(elem_id="photo-form"):
            references = gr.Textbox(
                label="References, one a line",
                placeholder="Describe the photo yourself, to see BLEU as well",
                lines=2,
                max_lines=10,
                scale=4,
                min_width=280,
            )
            button = gr.Button("Sweep γ on this photo", variant="primary")
        with gr.Row(visible=False) as results:
            with gr.Column(scale=5):
                table = panel(elem_id="photo-captions")
            with gr.Column(scale=3):
                plot = gr.Plot(show_label=False, elem_id="photo-plot")

        for event in (shared.tabs["tradeoff"].select, uploaded):
            greeting = with_fresh_view([shared.view, memory])
            on(event, self.greet, outputs=[shown, title, references, results], **greeting)
        on(
            references.change,
            _remember,
            [memory, shown, references],
            [memory],
            trigger_mode="always_last",
        )
        on(
            button.click,
            self.sweep,
            outputs=[title, results, table, plot],
            concurrency_limit=4,
            show_progress="minimal",
            show_progress_on=references,
            **with_fresh_view([shared.view, references, choices]),
        )

    def greet(self, explored: str, memory: Memory) -> tuple[Any, ...]:
        """Show the photo, with the references that were typed for it, or else its dataset's."""
        hidden = gr.update(visible=False)  # Explore's settings may have changed since the sweep.
        try:
            photo = self.shared.current(explored).photo
        except UserError as error:
            return "", heading(TITLE, str(error)), gr.skip(), hidden
        lines = [" ".join(text.split()) for text in photo.references]
        typed = memory.get("references", {}).get(_key(photo), "\n".join(lines[:MOST_REFERENCES]))
        return _key(photo), _title(photo), typed, hidden

    def sweep(self, explored: str, typed: str, chosen: str) -> tuple[Any, ...]:
        references = [line for line in (typed or "").splitlines() if line.strip()]
        if len(references) > MOST_REFERENCES or len(typed or "") > MOST_CHARACTERS:
            raise UserError(f"Give at most {MOST_REFERENCES} references, of a sentence or two.")
        view = self.shared.current(explored)
        captioner, settings = view.captioner, view.settings
        rule = settings.guidance if RULES[settings.guidance].uses_gamma else FREE
        rows: list[dict[str, Any]] = []
        unguided = ignores_gamma(captioner)
        for gamma in [1.0] if unguided else sorted({*GAMMAS, settings.gamma}):
            point = view.changed(guidance=rule, gamma=gamma, samples=1)
            # One turn a caption, so that others get theirs.
            with self.shared.gate.request(long=point.is_long):
                rows.append({"gamma": gamma, "caption": point.caption()})
        with self.shared.gate.request():
            remarks = self._score(rows, view, references)

        choices, judged = Choices.read(chosen), [keys[0] for keys in JUDGE_METRICS.values()]
        wanted = dict.fromkeys((choices.y, *judged, choices.x, "bleu4", "cider", "length"))
        keys = [k for k in wanted if k in rows[0] and k not in (*OF_THE_SET, "gamma", "caption")][
            :4
        ]
        if "bleu4" in keys and min(row["bleu4"] for row in rows) < 0.05:
            remarks.append("BLEU-4 is 0 where no four words in a row match a reference.")
        source = f"From {view.model}, {rule} guidance, "
        if RULES[rule].mask_rate is None:
            source += f"a {settings.mask} mask at rate {settings.mask_rate:g}, "
        source += f"{settings.steps} steps, " * (captioner.kind == "diffusion")
        labels = {"gamma": "γ", "caption": "Caption"}
        table = render(pd.DataFrame(rows), "html", [*labels, *keys], labels=labels)
        told = (
            note(unguided or f"{source}seed {view.ask.seed}.") + f'<div class="wide">{table}</div>'
        )
        return (
            _title(view.photo),
            gr.Row(visible=True),
            told + note(" ".join(remarks)),
            photo_figure(rule, rows, keys[:2]),
        )

    def _score(self, rows: list[dict[str, Any]], view: Inquiry, references: list[str]) -> list[str]:
        """Add each caption's scores to its row, and say what to bear in mind."""
        judge, scorer = judge_of(view.captioner.subject), None
        photo = view.photo.seen_by(judge, view.encoded.box) if judge else np.empty(0)
        if references:
            scorer = Scorer(References([references], self._corpus), judge=judge, photos=photo)
        for row in rows:
            found = scorer.measure([row["caption"]]) if scorer else {}
            if judge and not scorer:
                found = judge.measure(judge.read([row["caption"]], Progress()), photo)
            row |= {"length": len(row["caption"].split())} | {k: s.value for k, s in found.items()}
        return ["One photo and one seed make a noisy curve.", *([] if judge else [NO_JUDGE])]

    @cached_property
    def _corpus(self) -> References | None:
        train = spread(self.shared.dataset.train, CORPUS) if self.shared.dataset else []
        texts = [sample.captions for sample in train if sample.captions]
        return References(texts) if texts else None


def _title(photo: Photo) -> str:
    title = heading(TITLE, f"{photo.name}: one draw at each γ, with Explore's settings and seed.")
    return f'<div class="photo">{thumbnail(photo.load())}<div>{title}</div></div>'


def _key(photo: Photo) -> str:
    """An upload gets a new id whenever it is sent again, so it goes by its name."""
    return f"upload:{photo.name}" if photo.id.startswith("upload:") else photo.id


def _remember(memory: Memory, key: str, typed: str) -> Memory:
    others = [pair for pair in memory.get("references", {}).items() if pair[0] != key]
    newest = (key, typed[:MOST_CHARACTERS])
    return memory | {"references": dict([*others[1 - MOST_REMEMBERED :], newest])}
