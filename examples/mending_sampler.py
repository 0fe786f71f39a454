"""A sampler that corrects another's draft.

python examples/mending_sampler.py PHOTO
captionlab app --plugin examples/mending_sampler.py
"""

import sys
from collections.abc import Iterator

from torch import Tensor

import captionlab
from captionlab.models.diffusion.run import Run


def mend(run: Run, rounds: int = 2) -> Iterator[Tensor]:
    """Write a quick draft, and then rewrite the word that fits worst, a few times."""
    tokens = run.draft("surest", steps=4)  # (B, L)
    yield tokens
    for _ in range(rounds):
        # Guidance favours telling words, so it is the unguided prediction that says what fits.
        fit = run.denoise(tokens, guided=False).gather(-1, tokens[..., None])[..., 0]
        worst = fit.masked_fill(~run.free | (tokens == run.pad), 0).argmin(-1, keepdim=True)
        tokens = tokens.scatter(-1, worst, run.mask)
        yield tokens
        word, _ = run.propose(tokens)
        tokens = word.where(tokens == run.mask, tokens)
        yield tokens


captionlab.register("sampler", "mend", mend, ranges={"rounds": (0, 16)})

if __name__ == "__main__":
    model = captionlab.load(captionlab.model_for(sys.argv[1]))
    trace = model.trace(sys.argv[1], sampler="mend")
    for frame in trace.frames.tokens[1:]:
        print(model.vocabulary.decode(frame))
