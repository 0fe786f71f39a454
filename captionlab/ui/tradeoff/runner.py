"""The form that starts a sweep or rescoring, and the API that does the same."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

from captionlab.data.dataset import Dataset
from captionlab.errors import UserError
from captionlab.evaluation.judges import JUDGES
from captionlab.evaluation.judges.clip import NoClip, find_weights
from captionlab.evaluation.metrics.names import JUDGE_LABELS
from captionlab.evaluation.sweeps import published
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.evaluation.sweeps.rescore import rescore, testbed_of
from captionlab.evaluation.sweeps.run import Grid, run_sweep
from captionlab.evaluation.testbed import Testbed
from captionlab.models.captioner import Captioner
from captionlab.models.guidance import RULES
from captionlab.models.settings import GUIDANCE_MODES
from captionlab.ui.messages import note
from captionlab.ui.shared import Shared
from captionlab.ui.tradeoff.events import on
from captionlab.ui.tradeoff.jobs import LiveSweep, LiveSweeps, numbers
from captionlab.ui.tradeoff.panels import heading, panel

MOST_PHOTOS, MOST_POINTS, MOST_STEPS = 500, 60, 100
GAMMAS = " ".join(f"{gamma:g}" for gamma in published.GAMMAS)
RATES = "0.1 0.8"
SPLITS = {"val": "Validation", "test": "Test"}
ABOUT = (
    "It draws one caption a photo, and waits whenever someone is using the app. Its curve grows "
    "in the plot above. For more photos, several seeds or METEOR, use the command captionlab sweep."
)
LOST = "This sweep is lost: the server has restarted, or dropped it for newer ones. Start it again."
NO_DATASET = "A sweep needs photos with references: start the app with --data DIR."


class Runner:
    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self.jobs = LiveSweeps(shared.gate)

    def start_sweep(
        self,
        photos: int = 50,
        gammas: str = GAMMAS,
        mask_rates: str = RATES,
        modes: list[str] | None = None,
        steps: int = 25,
        split: str = "val",
        judge: str = "auto",
        model: str = "",
    ) -> str:
        """Start a sweep on the server's dataset, and return its id."""
        return self.jobs.start(
            self.plan(photos, gammas, mask_rates, modes, steps, split, judge, model)
        ).id

    def plan(
        self,
        photos: int,
        gammas: str,
        mask_rates: str,
        modes: list[str] | None,
        steps: int,
        split: str,
        judge: str,
        model: str,
    ) -> Callable[[LiveSweep], None]:
        """The work of `start_sweep`, once its arguments are checked."""
        dataset = self._dataset()
        for name, value, most in (("Photos", photos, MOST_PHOTOS), ("Steps", steps, MOST_STEPS)):
            if not isinstance(value, int | float) or not 1 <= value <= most or value % 1:
                raise UserError(f"{name} should be a whole number from 1 to {most}.")
        if split not in list(SPLITS) or judge not in list(_judges()):
            raise UserError(f"The split is val or test, and the judge is {' or '.join(_judges())}.")
        axes = numbers(gammas, "γ"), numbers(mask_rates, "Mask rates")
        modes = list(GUIDANCE_MODES) if modes is None else modes
        points = []
        if max(len(modes), len(axes[0]) * len(axes[1])) <= MOST_POINTS:
            points = Grid(modes, *axes).points()
        if not 1 <= len(points) <= MOST_POINTS:
            raise UserError(f"Choose modes, γ and mask rates that give 1 to {MOST_POINTS} points.")
        captioner = self.shared.model(model)
        settings = captioner.defaults.replace(steps=int(steps), samples=1)
        if remark := ignores_gamma(captioner):
            points = Grid(["none"]).points()

        def work(job: LiveSweep) -> None:
            job.remark = remark
            testbed = Testbed.choose(dataset, split, int(photos), progress=job)
            scorer = testbed.scorer(judge, java=False)
            run_sweep(job.path, captioner, settings, points, testbed, scorer)

        return work

    def sweep_status(self, sweep_id: str) -> dict[str, Any]:
        """The state (running, finished, cancelled or failed), the stage, and the points so far."""
        if not (job := self.jobs.get(sweep_id)):
            raise UserError("This server has no such sweep.")
        state = job.state  # Read first, so that a finished sweep has all its points.
        points = Sweep.read(job.path).points if job.path.exists() else []
        return {"state": state, "stage": job.stage, "done": job.done, "points": len(points)}

    def cancel_sweep(self, sweep_id: str) -> None:
        """Stop a sweep. Its finished points stay."""
        if job := self.jobs.get(sweep_id):
            job.cancel()

    def can_rescore(self, sweep: Sweep) -> bool:
        """Whether CLIP and the sweep's photos are both here, and CLIP has not judged it yet."""
        if "clip" in sweep.judges or not (dataset := self.shared.dataset):
            return False
        try:
            find_weights()
        except NoClip:
            return False
        return dataset.by_id().keys() >= set(sweep.header["photos"])

    def start_rescoring(self, sweep: Sweep) -> str:
        dataset = self._dataset()

        def work(job: LiveSweep) -> None:
            testbed = testbed_of(sweep, dataset, job)
            rescore(sweep, job.path, testbed, testbed.scorer("clip", java=False))

        return self.jobs.start(work).id

    def status_line(self, sweep_id: str) -> str:
        if not (job := self.jobs.get(sweep_id)):
            return note(LOST if sweep_id else "")
        status = self.sweep_status(sweep_id)
        if status["state"] == "running":
            return note(status["stage"]) + f'<progress value="{status["done"]:.3f}"></progress>'
        if status["state"] == "failed":
            return note(f"Your sweep failed. {status['stage']}")
        points = f"{status['points']} point{'s' * (status['points'] != 1)}"
        again = " Start it again with the same values to go on." * (job.state == "cancelled")
        return note(f"Your sweep is {status['state']}, with {points}.{again} {job.remark}".strip())

    def _dataset(self) -> Dataset:
        if self.shared.dataset is None:
            raise UserError(NO_DATASET)
        return self.shared.dataset


def ignores_gamma(captioner: Captioner) -> str:
    """A note for a model that has no guidance, and otherwise nothing."""
    if captioner.network.guided:
        return ""
    return f"{captioner.name} writes without guidance, so γ changes nothing, and it has one point."


def sweep_form(shared: Shared) -> tuple[Sequence[Any], gr.Button]:
    """The inputs of `Runner.start_sweep`, in its order, and the button."""
    panel(heading("Run a sweep of your own", ABOUT if shared.dataset else NO_DATASET))
    with gr.Column(visible=shared.dataset is not None, elem_id="sweep-form"):
        with gr.Group():
            with gr.Row():
                model = gr.Dropdown(shared.model_names(), value=shared.default_model, label="Model")
                split = gr.Dropdown(_menu(SPLITS), value="val", label="Split")
                judge = gr.Dropdown(_menu(_judges()), value="auto", label="Judge")
            modes = gr.CheckboxGroup(
                list(RULES), value=list(GUIDANCE_MODES), label="Guidance modes"
            )
            with gr.Row():
                gammas = gr.Textbox(GAMMAS, label="γ values", max_lines=1, min_width=140)
                rates = gr.Textbox(RATES, label="Mask rates", max_lines=1, min_width=110)
                photos = gr.Number(50, label="Photos", precision=0, min_width=90)
                steps = gr.Number(25, label="Steps", precision=0, min_width=90)
        start = gr.Button("Start the sweep", variant="primary")
    # Admin can add models while the server runs.
    on(shared.tabs["tradeoff"].select, lambda: gr.Dropdown(shared.model_names()), [], [model])
    return [photos, gammas, rates, modes, steps, split, judge, model], start


def _judges() -> dict[str, str]:
    named = {name: label[0].upper() + label[1:] for name in JUDGES if (label := JUDGE_LABELS[name])}
    return {"auto": "CLIP, if it loads", **named}


def _menu(labels: dict[str, str]) -> list[tuple[str, str]]:
    return [(label, key) for key, label in labels.items()]
