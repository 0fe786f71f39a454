"""The card of a run's checkpoints."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from captionlab.evaluation.table import render
from captionlab.models.saving import card_text, write_card
from captionlab.train.run import RunFolder


def describe_checkpoint(run: RunFolder, name: str, step: int, scored: Mapping[str, Any]) -> None:
    """Write the card of the run's `best` or `last`. `scored` is the latest validation's record."""
    info, recipe = run.info(), run.recipe()
    photos = info["photos"]
    sections = {
        "Data": f"`{Path(info['data']).name}`: {photos['train']:,} training and "
        f"{photos['val']:,} validation photos. The digest of their names and captions is "
        f"`{info['data_digest']}`.",
        "Scores": _scores(run, step, scored),
    }
    if name == "best" and (verdict := run.verdict()):
        sections["Verdict"] = str(verdict)
    # A card is handed on, and should not tell how its author's disk is laid out.
    sections["Recipe"] = (
        f"These are the weights after step {step:,}.\n\n"
        f"```toml\n{recipe.without_folders().to_toml()}```"
    )
    write_card(run.folder / name, card_text(recipe.kind, info["parameters"], sections))


def _scores(run: RunFolder, step: int, scored: Mapping[str, Any]) -> str:
    """Its first paragraph is the line that Explore shows of a model's quality."""
    if not scored.get("step"):
        return "Quality: it has not been validated yet."
    info, start = run.info(), next(iter(run.scores()), scored)
    rows = [{"name": f"Step {scored['step']:,}", **scored["val"]}]
    if start["step"] == 0:
        rows.insert(0, {"name": "At the start", **start["val"]})
    labels = {"name": "", "score": "Score"}
    table = render(pd.DataFrame(rows), "markdown", across=True, labels=labels, digits={"score": 1})
    if "score" not in scored["val"]:
        return f"Quality: not measured. {info['score']}\n\nOn the validation photos:\n\n{table}"
    quality = f"a score of {scored['val']['score']:.1f} on {info['photos']['val']:,} validation"
    quality += " photo" if info["photos"]["val"] == 1 else " photos"
    if scored["step"] != step:
        quality += f" at the earlier step {scored['step']:,}"
    if start["step"] == 0:
        quality += f", from {start['val']['score']:.1f} at the start"
    chose = "also chose the best" if run.recipe().train.keep == "highest" else "chose no"
    return (
        f"Quality: {quality}. {info['score']}\n\nThose photos {chose} checkpoint. "
        f"`captionlab evaluate` scores test photos beside blind baselines.\n\n{table}"
    )
