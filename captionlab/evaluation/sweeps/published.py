"""Tables 5.1, 5.3 and 5.4 of Zhou's thesis, Image Captioning via Masked Conditional Diffusion."""

GAMMAS = (1.0, 1.5, 2.0, 3.0, 4.0)
MASK, MASK_RATE = "scattered", 0.1
TABLES = {"classifier-free": "Table 5.3", "masked": "Table 5.4"}
# For each guidance mode and metric, a value for each of `GAMMAS`.
CURVES: dict[str, dict[str, tuple[float, ...]]] = {
    "classifier-free": {
        "bleu4": (27.0, 24.7, 23.0, 21.9, 19.5),
        "meteor": (25.1, 24.5, 23.2, 22.5, 22.2),
        "rouge_l": (53.4, 51.0, 49.6, 47.1, 46.3),
        "cider": (103, 95, 86, 83, 82),
        "spice": (12.4, 11.7, 10.5, 9.9, 9.7),
        "refclipscore": (78.9, 78.5, 77.9, 77.8, 77.4),
        "clipscore": (67.5, 68.9, 69.5, 69.7, 68.3),
    },
    "masked": {
        "bleu4": (27.3, 25.6, 24.2, 23.7, 22.4),
        "meteor": (24.9, 24.1, 23.2, 23.0, 22.9),
        "rouge_l": (53.9, 52.7, 50.1, 49.2, 48.9),
        "cider": (102, 96, 93, 91, 90),
        "spice": (12.2, 11.5, 11.0, 10.7, 10.6),
        "refclipscore": (79.2, 78.9, 78.5, 78.2, 77.7),
        "clipscore": (68.5, 69.3, 69.4, 69.5, 69.4),
    },
}
_OF_A_SYSTEM = ("bleu4", "meteor", "rouge_l", "cider", "spice", "refclipscore", "clipscore")
SYSTEMS: dict[str, dict[str, float]] = {  # Table 5.1
    name: dict(zip(_OF_A_SYSTEM, scores, strict=False))
    for name, scores in {
        "Source pre-trained": (6.1, 12.9, 33.0, 3.0, 4.6),
        "DCC": (21.4, 23.8, 46.4, 11.9, 11.1),
        "ATCIC": (32.8, 27.6, 58.6, 24.8, 13.2),
        "MC-Diffusion": (28.1, 25.6, 54.1, 103.0, 12.2, 79.2, 68.0),
    }.items()
}
