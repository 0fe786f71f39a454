"""Print the validation scores of finished runs as Markdown, with a measure of mixed sentences.

python training/ablations/table.py --data DIR RUN_DIR...
"""

import argparse
from pathlib import Path

import captionlab
from captionlab.data.layouts import load_dataset
from captionlab.evaluation.baselines import best_constant, training_captions
from captionlab.evaluation.metrics.names import METRICS
from captionlab.evaluation.metrics.references import References
from captionlab.evaluation.metrics.statistic import estimates, mean
from captionlab.evaluation.testbed import Testbed
from captionlab.train.ablations.runs import triples

SCORES = ("colour_f1", "distinct", "flawed")


def trigrams(caption: str) -> set[tuple[str, ...]]:
    return set(triples(caption))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, metavar="DIR")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN_DIR")
    args = parser.parse_args()
    testbed = Testbed.choose(load_dataset(args.data), "val")
    pool = training_captions(testbed.dataset)
    known = {trigram for caption in pool for trigram in trigrams(caption)}
    references = References([sample.captions for sample in testbed.samples])

    def row(name: str, captions: list[str]) -> None:
        measured = references.measure(captions, rouge=False)
        cider = estimates({"cider": measured["cider"]})["cider"]
        unseen = mean([not trigrams(caption) <= known for caption in captions]).value
        cells = [f"{measured[key].value:.3f}" for key in SCORES]
        spread = (cider.high - cider.low) / 2
        print(f"| {name} | {cider.value:.1f} ± {spread:.1f} | {' | '.join(cells)} | {unseen:.3f} |")

    labels = " | ".join(METRICS[key].label for key in SCORES)
    print(f"| Run | CIDEr | {labels} | Unseen trigram |\n{'|---' * (len(SCORES) + 3)}|")
    for run in args.runs:
        # The last weights, since the best may date from before the adversarial phase.
        model = captionlab.load(run / "last")
        row(run.name, testbed.caption(model, testbed.encode(model.encoder), model.defaults, seed=0))
    row("Best constant caption", [best_constant(pool, testbed.dataset)] * len(references))


if __name__ == "__main__":
    main()
