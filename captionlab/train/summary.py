"""The card of a run's checkpoints."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from captionlab.evaluation.table import render
from captionlab.models.card import card_text, write_card
from captionlab.train.run import Run


def describe_checkpoint(run: Run, name: str, step: int, scored: Mapping[str, Any]) -> None:
    """Write the card of the run's `best` or `last`. `scored` is the latest validation's record."""
    info, recipe = run.info(), run.recipe()
    photos = info["photos"]
    sections = {
        "Data": f"`{Path(info['data']).name}`: {photos['train']:,} training and "
        f"{photos['val']:,} validation photos. The digest of their names and captions is "
        f"`{info['data_digest']}`.",
        "Scores": _scores(info, scored, recipe.train.keep),
    }
    if name == "best" and (verdict := run.verdict()):
        sections["Verdict"] = str(verdict)
    # A card is handed on, and should not tell how its author's disk is laid out.
    sections["Recipe"] = (
        f"These are the weights after step {step:,}.\n\n"
        f"```toml\n{recipe.without_folders().to_toml()}```"
    )
    write_card(run.folder / name, card_text(recipe.kind, info["parameters"], sections))


def _scores(info: Mapping[str, Any], scored: Mapping[str, Any], keep: str) -> str:
    if not scored.get("step"):
        return "It has not been validated yet."
    rows = [{"name": f"Step {scored['step']:,}", **scored["val"]}]
    if "before" in info and "scored_after" not in info:
        rows.insert(0, {"name": "At the start", **info["before"]})
    labels = {"name": "", "score": "Score"}
    table = render(pd.DataFrame(rows), "markdown", across=True, labels=labels, digits={"score": 1})
    chose = "also chose the best" if keep == "highest" else "chose no"
    return (
        f"On the validation photos, which {chose} checkpoint. {info['score']} "
        f"`captionlab evaluate` scores test photos beside blind baselines.\n\n{table}"
    )
