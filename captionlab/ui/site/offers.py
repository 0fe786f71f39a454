"""What the live page is told beforehand, in place of asking a server: its models and examples."""

from collections.abc import Collection, Mapping
from itertools import product
from typing import Any

from captionlab.data.text import WHOLE_WORD, WordVocabulary
from captionlab.models.captioner import Captioner
from captionlab.models.diffusion.samplers import SAMPLERS
from captionlab.models.settings import Settings
from captionlab.ui.explore.about import about, idle_sliders
from captionlab.ui.explore.experiments import trials
from captionlab.ui.photos import Photo
from captionlab.ui.recording import code_colours, how_written, record, record_scene
from captionlab.ui.site.graphs import NotExportable

LIVE_SAMPLERS = ("surest", "thesis")
# The page has only these values of these settings.
FIXED = {"samples": 1, "tolerance": 0.0, "order": "random", "schedule": None}

Choices = Mapping[str, Collection[str]]


def require_exportable(captioner: Captioner) -> None:
    """The page splits a template into words by itself."""
    vocabulary = captioner.vocabulary
    if not isinstance(vocabulary, WordVocabulary) or vocabulary.by_character:
        raise NotExportable("Its vocabulary is not one of words with spaces between them.")


def live_settings(settings: Settings, choices: Choices) -> Settings:
    """The nearest settings that the page can follow."""
    changes: dict[str, Any] = dict(FIXED)
    if settings.hold_repeats == "surest-only":
        changes["hold_repeats"] = "on" if settings.sampler == "surest" else "off"
    for key, names in choices.items():
        if key not in changes and getattr(settings, key) not in names:
            changes[key] = next(iter(names))
    return Settings.parse(settings.model_dump() | changes)


def replaced(settings: Settings, live: Settings) -> str:
    """A line on the model's own settings that the page cannot follow, if it has any."""
    acting = settings.acting("diffusion")
    lost = [key for key in acting if getattr(settings, key, None) != getattr(live, key, None)]
    if settings.sampler != "surest" and "hold_repeats" in lost:
        lost.remove("hold_repeats")  # Under another sampler, "surest-only" is "off".
    told = (f"{key} {getattr(live, key)} in place of {getattr(settings, key)}" for key in lost)
    return f"This page has {', and '.join(told)}, so the app's captions differ." if lost else ""


def model_offer(captioner: Captioner, choices: Choices) -> dict[str, Any]:
    """All but its files. The captioner's defaults are its `live_settings` by now."""
    told, vocabulary = about(captioner), captioner.vocabulary
    assert isinstance(vocabulary, WordVocabulary)

    def can_follow(changes: Mapping[str, Any]) -> bool:
        wanted = captioner.defaults.replace(**changes)
        return not replaced(wanted, live_settings(wanted, choices))

    experiments = []
    for name, trial in trials(captioner).items():
        lacking = trial.lacking or (
            "" if can_follow(trial.settings) else f"No “{name}” on this page."
        )
        experiments.append(vars(trial) | {"lacking": lacking})
    fast = told["fast"] if told["fast"] and can_follow(told["fast"]) else None
    offers = {"name": captioner.name, "fast": fast, "experiments": experiments, "examples": []}
    tokenizer = captioner.encoder.tokenizer
    return {
        "about": told | offers,
        "length": captioner.network.length,
        "timed": getattr(captioner.config, "timed", False),
        "tokens": vocabulary.tokens,
        "word_pattern": WHOLE_WORD.pattern if vocabulary.whole else None,
        "tokenizer": tokenizer.fingerprint,
        "grid": tokenizer.grid,
        "colours": code_colours(tokenizer),
    }


def example(photo: Photo, captioner: Captioner, finished: bool) -> dict[str, Any]:
    """A photo as one model sees it. The `finished` run is shown while the weights load."""
    encoded = photo.encoded(captioner.encoder)
    regions = {name: captioner.region(encoded, name) for name in captioner.regions}
    stored: dict[str, Any] = {
        "scene": record_scene(encoded, captioner.encoder, photo.name, photo.credit),
        "regions": regions | {captioner.subject.noun: photo.foreground(captioner)},
    }
    if finished:
        (result,) = captioner.generate([encoded], trace=True)
        assert result.trace
        stored["recording"] = record(result.trace, result.others, result.passes)
    return stored


def samplers() -> dict[str, Any]:
    """For each, its sentence, and the settings of its own that the page has."""
    return {
        name: {
            "method": how_written("diffusion", Settings(sampler=name))["method"],
            "reads": [key for key in SAMPLERS[name].reads if key not in FIXED],
            "random": SAMPLERS[name].random,
        }
        for name in LIVE_SAMPLERS
    }


def guiders(captioner: Captioner, choices: Choices) -> dict[str, Any]:
    """What `Guider` says, by rule, mask, γ and mask rate. In a key, 0.5 is any but 0 or 1."""
    table = {}
    for key in product(choices["guidance"], choices["mask"], (0, 1, 0.5), (0, 1, 0.5)):
        settings = Settings.parse(
            dict(zip(("guidance", "mask", "gamma", "mask_rate"), key, strict=True))
        )
        guider = settings.guider
        asked = ("uses_full", "uses_masked", "mask_varies", "is_random", "acting")
        table[" ".join(map(str, key))] = {name: getattr(guider, name) for name in asked} | {
            "timed": guider.rule.timed,
            "idle": idle_sliders(captioner, settings),
        }
    return table
