"""What a run came to: whether it helped, and the card of its checkpoints."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from captionlab.evaluation.metrics.names import METRICS
from captionlab.models.card import card_text, write_card
from captionlab.train.recipe import Recipe
from captionlab.train.run import Run

Records = Sequence[Mapping[str, Any]]


class Verdict(NamedTuple):
    text: str = ""
    worse: bool = False


def verdict(info: Mapping[str, Any], records: Records) -> Verdict:
    """The best checkpoint beside the model that the run began with, on the validation photos."""
    scored = [record for record in records if "val" in record]
    if "before" not in info or not scored:
        return Verdict()
    best = max(scored, key=lambda record: record["val"]["score"])
    before, after = info["before"], best["val"]
    figures = f"{after['score']:.1f} at step {best['step']:,}, against {before['score']:.1f}"
    if after["score"] <= before["score"]:
        change = "worse" if after["score"] < before["score"] else "no better"
        return Verdict(
            f"Training made the model {change}: its best score is {figures} at the start. "
            "Keep the starting model, or try a lower learning rate or more photos.",
            worse=True,
        )
    text = f"Training helped: its best score is {figures} at the start."
    if after.get("right"):
        text += f" {after['right']:.0%} of that checkpoint's (part, colour) claims are right."
    if scored[-1]["val"]["score"] < before["score"]:
        text += " The latest checkpoint is worse than the start, so use the best one."
    return Verdict(text)


def describe_checkpoint(run: Run, name: str, step: int, scored: Mapping[str, Any]) -> None:
    """Write the card of the run's `best` or `last`. `scored` is the latest validation's record."""
    info, recipe = run.info(), run.recipe()
    photos = info["photos"]
    sections = {
        "Data": f"`{Path(info['data']).name}`: {photos['train']:,} training and "
        f"{photos['val']:,} validation photos. The digest of their names and captions is "
        f"`{info['data_digest']}`.",
        "Scores": _scores(info, scored),
        "Recipe": f"These are the weights after step {step:,}.\n\n"
        f"```toml\n{_without_folders(recipe).to_toml()}```",
    }
    write_card(run.folder / name, card_text(recipe.kind, info["parameters"], sections))


def _scores(info: Mapping[str, Any], scored: Mapping[str, Any]) -> str:
    if not scored:
        return "It has not been validated yet."
    columns = {"At the start": info["before"]} if "before" in info else {}
    columns[f"Step {scored['step']:,}"] = scored["val"]
    rows = [["", *columns], ["---"] * (len(columns) + 1)]
    for key in scored["val"]:
        label = METRICS[key].label if key in METRICS else key.capitalize()
        rows.append([label, *(f"{c[key]:.3g}" if key in c else "" for c in columns.values())])
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return (
        f"On the validation photos, which also chose the best checkpoint. {info['score']} "
        f"`captionlab evaluate` scores test photos beside blind baselines.\n\n{table}"
    )


def _without_folders(recipe: Recipe) -> Recipe:
    """A card is handed on, and should not tell how its author's disk is laid out."""
    paths = ("tokenizer", "vqgan_weights", "vqgan_table")
    data = recipe.data.replace(**{key: Path(getattr(recipe.data, key)).name for key in paths})
    return recipe.model_copy(update={"init": Path(recipe.init).name, "data": data})
