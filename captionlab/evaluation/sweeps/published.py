"""Tables 5.1, 5.3 and 5.4 of Zhou's thesis, Image Captioning via Masked Conditional Diffusion."""

from collections.abc import Mapping
from typing import Any

GAMMAS = (1.0, 1.5, 2.0, 3.0, 4.0)
MASK, MASK_RATE = "scattered", 0.1
TABLES = {"classifier-free": "Table 5.3", "masked": "Table 5.4"}
COLUMNS = ("bleu4", "meteor", "rouge_l", "cider", "spice", "refclipscore", "clipscore")


def _row(*scores: float) -> dict[str, float]:
    """The older systems have no CLIP scores."""
    return dict(zip(COLUMNS, scores, strict=False))


CURVES = {  # by guidance rule and γ
    "classifier-free": {
        1.0: _row(27.0, 25.1, 53.4, 103, 12.4, 78.9, 67.5),
        1.5: _row(24.7, 24.5, 51.0, 95, 11.7, 78.5, 68.9),
        2.0: _row(23.0, 23.2, 49.6, 86, 10.5, 77.9, 69.5),
        3.0: _row(21.9, 22.5, 47.1, 83, 9.9, 77.8, 69.7),
        4.0: _row(19.5, 22.2, 46.3, 82, 9.7, 77.4, 68.3),
    },
    "masked": {
        1.0: _row(27.3, 24.9, 53.9, 102, 12.2, 79.2, 68.5),
        1.5: _row(25.6, 24.1, 52.7, 96, 11.5, 78.9, 69.3),
        2.0: _row(24.2, 23.2, 50.1, 93, 11.0, 78.5, 69.4),
        3.0: _row(23.7, 23.0, 49.2, 91, 10.7, 78.2, 69.5),
        4.0: _row(22.4, 22.9, 48.9, 90, 10.6, 77.7, 69.4),
    },
}
SYSTEMS = {  # Table 5.1
    "Source pre-trained": _row(6.1, 12.9, 33.0, 3.0, 4.6),
    "DCC": _row(21.4, 23.8, 46.4, 11.9, 11.1),
    "ATCIC": _row(32.8, 27.6, 58.6, 24.8, 13.2),
    "MC-Diffusion": _row(28.1, 25.6, 54.1, 103.0, 12.2, 79.2, 68.0),
}


def masks_as_thesis(row: Mapping[str, Any]) -> bool:
    """Whether a point lies on the curve of Table 5.4: Eq. 4.13 as printed, on a scattered tenth."""
    masking = row.get("guidance"), row.get("mask", MASK), row.get("mask_rate")
    return masking == ("masked", MASK, MASK_RATE)
