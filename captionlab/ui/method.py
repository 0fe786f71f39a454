"""How a run was written: the settings that acted on it, and a sentence."""

from captionlab.models.diffusion.orders import ORDERS
from captionlab.models.diffusion.samplers import SAMPLERS
from captionlab.models.settings import Settings

METHODS = {
    "autoregressive": "One word at a time, from left to right.",
    "captionant": "Every word at once, in a single pass.",
}
THESIS_ORDERS = {
    "random": "Masked positions become words, in random order.",
    "confidence": "Masked positions become words, the surest first.",
    "left-to-right": "Masked positions become words, from left to right.",
    "remask": "Masked positions become words, and a doubtful word may be masked again.",
}


def settings_read(network: str, settings: Settings) -> list[str]:
    """The settings that this kind of network reads, and "seed" if it draws anything."""
    return settings.acting(network)


def method_of(network: str, settings: Settings) -> str:
    """One sentence. It is empty for a plugin that has no docstring."""
    if network != "diffusion":
        return METHODS.get(network, "")
    if settings.sampler == "thesis":
        return THESIS_ORDERS.get(settings.order, ORDERS[settings.order].help)
    return SAMPLERS[settings.sampler].help
