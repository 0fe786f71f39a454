"""METEOR and SPICE, the two metrics that need Java. Both take tokenized sentences."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pycocoevalcap import spice as spice_package
from pycocoevalcap.meteor.meteor import Meteor

from captionlab.evaluation.metrics.statistic import Statistic, mean

SPICE_HOME = Path(spice_package.__file__).parent
CORENLP = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
# METEOR 1.5's English parameters, and its weights of exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGES = np.array([1.0, 0.6, 0.8, 0.6])
_COUNTS = 23


class _Meteor(Meteor):
    def __del__(self) -> None:
        with suppress(OSError, AttributeError):  # Its process has died, or never started.
            super().__del__()


class JavaMetrics:
    """Keeps one METEOR process, which takes 1.3 GB and seconds to start, until it is dropped."""

    def __init__(self, enabled: bool = True) -> None:
        self.unavailable: dict[str, str] = {}
        self._meteor: Any = None
        version = java_version() if enabled else None
        if version is None:
            reason = "It needs Java, which was not found." if enabled else "Java was not asked for."
            self.unavailable = {"meteor": reason, "spice": reason}
        elif not all((_corenlp_home() / jar).is_file() for jar in CORENLP):
            self.unavailable["spice"] = (
                "It needs CoreNLP 3.6.0 and Java 8 or 11: unpack stanford-corenlp-full-2015-12-09"
                ".zip from nlp.stanford.edu/software, and set CAPTIONLAB_CORENLP to that folder."
            )
        elif version > 14:  # It writes its results through the JavaScript engine that 15 dropped.
            self.unavailable["spice"] = f"It needs Java 8 or 11, and this is Java {version}."

    def measure(
        self, captions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> dict[str, Statistic]:
        """The metrics that can run. One that fails joins `unavailable`, and costs no other."""
        found = {}
        for name, compute in (("meteor", self._measure_meteor), ("spice", _measure_spice)):
            if name not in self.unavailable:
                try:
                    found[name] = compute(captions, references)
                except (OSError, ValueError, KeyError, subprocess.CalledProcessError):
                    self.unavailable[name] = "Its Java process failed; it may lack memory."
        return found

    def _measure_meteor(
        self, captions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> Statistic:
        self._meteor = self._meteor or _Meteor()
        # The corpus score is not the mean of the photos' scores, so a bootstrap needs the counts.
        lines = map(self._meteor._stat, captions, references)
        rows = np.array([line.split() for line in lines], float).reshape(len(captions), _COUNTS)
        whole = (rows[:, 20] == 1) & (rows[:, 21:] == rows[:, :2]).all(1)
        rows[whole, 20] = 0  # A caption that matches in one piece is not fragmented.
        return Statistic(rows, _corpus_meteor)


def java_version() -> int | None:
    """Java's major version, if one runs. macOS has a `java` that only asks to install it."""
    if not shutil.which("java"):
        return None
    try:
        ran = subprocess.run(["java", "-version"], capture_output=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    found = re.search(rb'version "(?:1\.)?(\d+)', ran.stderr + ran.stdout)
    return int(found[1]) if found else None


def _corpus_meteor(sums: np.ndarray) -> np.ndarray:
    """Denkowski and Lavie's formula. Along the last axis, pairs are (caption, reference)."""
    lengths, function_words = sums[..., 0:2], sums[..., 2:4]
    stages = sums[..., 4:20].reshape(*sums.shape[:-1], 4, 2, 2)  # stage, content or function, pair
    matches = np.einsum("...skp,s,k->...p", stages, _STAGES, [_DELTA, 1 - _DELTA])
    weighted = _DELTA * (lengths - function_words) + (1 - _DELTA) * function_words
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = np.moveaxis(matches / weighted, -1, 0)
        f_mean = precision * recall / (_ALPHA * precision + (1 - _ALPHA) * recall)
        fragmentation = sums[..., 20] / sums[..., 21:].mean(-1)
    return np.nan_to_num(100 * f_mean * (1 - _GAMMA * fragmentation**_BETA))


def _corenlp_home() -> Path:
    return Path(os.environ.get("CAPTIONLAB_CORENLP") or SPICE_HOME / "lib").expanduser().absolute()


def _measure_spice(captions: Sequence[str], references: Sequence[Sequence[str]]) -> Statistic:
    """pycocoevalcap's jar, run directly: its wrapper downloads and writes into site-packages."""
    jars = [SPICE_HOME / "spice-1.0.jar", *(_corenlp_home() / jar for jar in CORENLP)]
    pairs = enumerate(zip(captions, references, strict=True))
    task = [{"image_id": i, "test": caption, "refs": list(group)} for i, (caption, group) in pairs]
    command = ["java", "-Xmx8G", "-cp", os.pathsep.join(map(str, jars))]
    command += ["edu.anu.spice.SpiceScorer", "in.json", "-out", "out.json", "-subset", "-silent"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.json").write_text(json.dumps(task))
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        results = json.loads(Path(folder, "out.json").read_bytes())
    scores = {int(item["image_id"]): item["scores"]["All"]["f"] for item in results}
    return mean([100 * (scores[index] or 0) for index in range(len(captions))])
