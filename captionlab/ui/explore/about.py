"""What the page says of a model: what it is, how good it is, and what it cannot do."""

import re
from typing import Any

from captionlab.models.captioner import Captioner
from captionlab.models.settings import Settings
from captionlab.subject import Subject, overrides
from captionlab.ui.inquiry import fast_settings

QUALITY = "Quality:"
MOST_CHARACTERS = 300  # of a paragraph; a card from the Hub may open with a long one
NOT_DIFFUSION = (
    "No diffusion samplers, pins, templates, branches, regions or forward process: "
    "this model does not write by repairing masked words."
)
NOT_GUIDED = "No γ or mask rate: this model makes no second guess that guidance could weigh."


def about(captioner: Captioner) -> dict[str, Any]:
    subject = captioner.subject
    what, quality = card_summary(captioner.card)
    return {
        "what": what or f"A model of the kind “{captioner.kind}”. It came with no card.",
        "quality": quality or "its card gives no figure.",
        "subject": subject.title or subject.name,
        "noun": subject.noun,
        "template": subject.template or "a ___ ___ ...",
        "defaults": captioner.defaults.model_dump(),
        "fast": fast_settings(captioner) or None,
        "styles": captioner.styles,
        "schedule": getattr(captioner.config, "schedule", None),
        "lacks": lacks(captioner),
    }


def card_summary(card: str) -> tuple[str, str]:
    """A card's first paragraph, and the one that starts with `QUALITY`, as plain text."""
    body = re.sub(r"\A---\n.*?\n---\n", "", card, flags=re.DOTALL)
    unlinked = re.sub(r"\[([^][]*)\]\([^()]*\)", r"\1", body).replace("`", "").replace("**", "")
    paragraphs = [" ".join(block.split()) for block in unlinked.split("\n\n")]
    prose = [text[:MOST_CHARACTERS] for text in paragraphs if text and text[0] not in "#|"]
    quality = next((text for text in prose if text.startswith(QUALITY)), "")
    what = next((text for text in prose if text != quality), "")
    return what, quality.removeprefix(QUALITY).strip()


def lacks(captioner: Captioner) -> dict[str, str]:
    """For each ability that it lacks, the tools that are missing and why."""
    subject, reasons = captioner.subject, {}
    if captioner.kind != "diffusion":
        reasons["diffusion"] = NOT_DIFFUSION
    if not captioner.network.guided:
        reasons["guidance"] = NOT_GUIDED
    if not overrides(subject, Subject.foreground):
        reasons["foreground"] = (
            f"No “Hide the {subject.noun}”: nothing here finds it in a photo. Paint it out by hand."
        )
    return reasons


def is_guided(captioner: Captioner, settings: Settings) -> bool:
    """Whether guidance acts: at γ 1, classifier-free guidance is the same as none."""
    guider = settings.guider
    return captioner.network.guided and guider.mask_rate > 0 and guider.uses_masked


def idle_sliders(captioner: Captioner, settings: Settings) -> dict[str, str]:
    """For each of the two sliders that has nothing to act on under these settings, why."""
    fixed_rate, reasons = settings.guider.rule.mask_rate, {}
    if not captioner.network.guided:
        return {"gamma": NOT_GUIDED, "mask_rate": NOT_GUIDED}
    if fixed_rate == 0:
        return {
            "gamma": "Guidance is off, so γ does nothing.",
            "mask_rate": "Guidance is off, so nothing is masked.",
        }
    if fixed_rate is not None:
        share = "every code" if fixed_rate == 1 else f"{fixed_rate:.0%} of the codes"
        reasons["mask_rate"] = f"The guidance “{settings.guidance}” always masks {share}."
    elif not settings.guider.uses_masked:
        reasons["mask_rate"] = f"No effect at γ {settings.gamma:g}, which ignores the masked view."
    if settings.guider.mask_rate == 0:
        reasons["gamma"] = "No effect at mask rate 0, where the two views are the same."
    return reasons
