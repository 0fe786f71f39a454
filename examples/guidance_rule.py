"""A new guidance rule, taken through a caption, a sweep, a paired test and a figure.

python examples/guidance_rule.py DATASET
captionlab app --plugin examples/guidance_rule.py
"""

import sys

from torch import Tensor

import captionlab


def late(full: Tensor, masked: Tensor, gamma: float, t: float) -> Tensor:
    """Guides only the second half of the run."""
    return full + (gamma - 1) * (t < 0.5) * (full - masked)  # (B, L, V); t falls from 1 to 0


captionlab.register("guidance", "late", late)

if __name__ == "__main__":
    model, data = captionlab.load("mc-diffusion"), captionlab.load_dataset(sys.argv[1])
    print(model.caption(data.val[0].path, guidance="late", gamma=3))

    scores = captionlab.sweep(
        model, data, limit=60, guidance=["late", "masked-contrast"], gamma=[1, 3], samples=1
    )
    print(scores[["name", "guidance", "gamma", "facts", "bleu4", "flawed"]])

    strong = scores[scores.gamma == 3]
    ours, usual = strong[strong.guidance == "late"], strong[strong.guidance != "late"]
    print(captionlab.compare(ours, usual).loc[["facts", "bleu4", "flawed"]])
    captionlab.plot(scores, y="facts").write_html("late.html")
