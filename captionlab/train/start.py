"""Starting from another captioner: what a recipe inherits, and whether the two fit."""

import json

import torch

from captionlab.errors import UserError
from captionlab.hardware import build_to_train
from captionlab.models.captioner import NETWORKS, Captioner, load_captioner, network_class
from captionlab.models.network import Network, NetworkConfig
from captionlab.train.recipe import AUTO, Recipe
from captionlab.vision.tokenizer import load_tokenizer


def require_fit(recipe: Recipe) -> None:
    """Refuse a resolved recipe whose `init` cannot fill its model, before any photo is read."""
    if recipe.init in ("", AUTO) or recipe.kind not in NETWORKS:
        return
    with torch.random.fork_rng(devices=[]):
        start = load_captioner(recipe.init)
        config, name = inherited_config(recipe, start), recipe.data.tokenizer
        # A VQGAN's codes are not known until it has run.
        own = name == "tokenizer" or recipe.data.uses_vqgan
        tokenizer = start.encoder.tokenizer if own else load_tokenizer(name)
        build = network_class(recipe.kind)
        network = build_to_train(
            lambda: build(config, start.vocabulary, tokenizer.vectors, tokenizer.grid)
        )
        inherit(network, start, config)


def inherited_config(recipe: Recipe, start: Captioner | None) -> NetworkConfig:
    """The recipe's [model] table, over that of `start`."""
    if start and start.kind != recipe.kind:
        raise UserError(
            f"{start.name} is a {start.kind} model, and the recipe's kind is {recipe.kind}. "
            "Start from a model of that kind, or from new weights."
        )
    inherited = start.config.model_dump() if start else {}
    return network_class(recipe.kind).Config.parse(inherited | recipe.model, "model.")


def inherit(network: Network, start: Captioner, config: NetworkConfig) -> None:
    """Copy the weights of `start`. A new word starts near the mean of the old ones, as unlikely."""
    state, known = network.state_dict(), len(start.vocabulary)
    added = len(network.vocabulary) - known
    for key, old in start.network.state_dict().items():
        new = state.get(key)
        if new is None or start.network.is_training_only(key):
            continue
        if new.shape == old.shape:
            new.copy_(old)
        elif key.endswith(".styles") and new.shape[1:] == old.shape[1:] and len(new) > len(old):
            new[: len(old)] = old
        elif key.endswith(".positions") and new.shape[1:] == old.shape[1:] and len(new) > len(old):
            new[len(old) :] += old[-1].to(new)  # There, the caption has nearly always ended.
            new[: len(old)] = old
        elif new.shape == (len(old) + added, *old.shape[1:]):
            new[known : known + added] += old[:known].mean(0).to(new) - new.mean(0)
            new[:known] = old[:known]
            new[known + added :] = old[known:]  # such as [MASK], which follows the words
        else:
            raise UserError(_misfit(start, config))


def _misfit(start: Captioner, config: NetworkConfig) -> str:
    old, new = start.config.model_dump(mode="json"), config.model_dump(mode="json")
    changed = [key for key in new if new[key] != old[key]]
    changes = ", ".join(f"{key} {old[key]} to {new[key]}" for key in changed)
    undone = " and ".join(f"model.{key}={json.dumps(old[key])}" for key in changed)
    return (
        f"These settings change the shape of {start.name} ({changes or 'its tokenizer'}), so "
        f"training cannot start from its weights. Set {undone or 'data.tokenizer to tokenizer'}, "
        'or start afresh, with --set init="".'
    )
