"""A model's experiments: those on guidance, and its subject's own."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from captionlab.errors import UserError
from captionlab.models.captioner import Captioner
from captionlab.subject import Experiment
from captionlab.ui.explore.about import is_guided, lacks

UNGUIDED = {"guidance": "none"}
CLASSIFIER_FREE = {"guidance": "classifier-free", "gamma": 3}
# These rules keep unlikely words out, so a caption survives a high γ.
CAREFUL_RULES = ("plausible", "once")


@dataclass(frozen=True)
class Trial(Experiment):
    """An experiment, and the run that it is shown against. Both lie over the model's defaults."""

    lacking: str = ""  # why this model cannot do it
    label: str = "With the usual settings"
    against: Mapping[str, Any] = field(default_factory=dict)


def trials(captioner: Captioner) -> dict[str, Trial]:
    """By name, in the order of their buttons."""
    own = [
        Trial(one.name, one.says, dict(one.settings), one.hide, _why_not(captioner, one))
        for one in captioner.subject.experiments
    ]
    return {trial.name: trial for trial in (*_on_guidance(captioner), *own)}


def _on_guidance(captioner: Captioner) -> list[Trial]:
    usual, lacking = captioner.defaults, lacks(captioner).get("guidance", "")
    careful = {"guidance": "plausible", "mask": "salient", "mask_rate": 0.9}
    strong = {"gamma": 5} | ({} if usual.guidance in CAREFUL_RULES else careful)
    none = Trial("No guidance", "With no guidance it follows its own guesses.", UNGUIDED)
    if not is_guided(captioner, usual):
        none = replace(none, label="With classifier-free guidance at γ 3", against=CLASSIFIER_FREE)
    specific = Trial(
        "More specific",
        "At γ 5 it favours the words that need the masked codes.",
        strong,
        label="With no guidance",
        against=UNGUIDED,
    )
    too_much = Trial(
        "Too much guidance",
        "At γ 10, with no check that a word is likely, the grammar can give way.",
        CLASSIFIER_FREE | {"gamma": 10},
    )
    return [replace(trial, lacking=lacking) for trial in (none, specific, too_much)]


def _why_not(captioner: Captioner, experiment: Experiment) -> str:
    """Nothing if this model can do the experiment, and it would change something."""
    name, region = f"No “{experiment.name}”", experiment.hide
    try:
        settings = captioner.defaults.replace(**experiment.settings)
        captioner.check(settings)
    except UserError as error:
        return f"{name}: {error}"
    if region == captioner.subject.noun:
        return lacks(captioner).get("foreground", "")
    if region and region not in captioner.regions:
        return f"{name}: this model was not taught to find the {region}."
    if not region and settings == captioner.defaults:
        return f"{name}: those are this model's usual settings."
    return ""
