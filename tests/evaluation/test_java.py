import random
import subprocess
import sys
from pathlib import Path

import pytest
from pycocoevalcap.tokenizer import ptbtokenizer

from captionlab.data.layouts import load_dataset
from captionlab.evaluation.metrics.java import CORENLP, JavaMetrics, java_version
from captionlab.evaluation.metrics.ptb import tokenize
from captionlab.evaluation.metrics.references import References

needs_java = pytest.mark.skipif(java_version() is None, reason="needs Java")
AWKWARD = [
    "a <unk> bird, <UNK> wings </s>",
    "एक छोटी लाल चिड़िया",
    "A man's dog isn't here; they're gone. Can't, won't, cannot, gonna",
    "The dogs' toys (red) [blue] \"quoted\" 'single' “curly” it’s",
    "Mr. Smith of St. Louis, U.S. at 5 p.m. vs. a T.V. etc.",
    "It costs $5.50 or 1,000 £3, 50% at 10:30 on 1/2/2020: 3.5-inch 2x4 #1 1950's",
    "black&white AT&T and/or w/ a--b a—b wait... what?! o'clock rock'n'roll t-shirt's",
    "café naïve 鳥 bird🐦s the end.The next\ufffd\ufffdword",
]


def stanford(captions):
    jar = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
    command = ["java", "-Dfile.encoding=UTF-8", "-cp", jar, "edu.stanford.nlp.process.PTBTokenizer"]
    text = "\n".join(captions).encode()
    ran = subprocess.run(
        [*command, "-preserveLines", "-lowerCase"], input=text, capture_output=True
    )
    lines = ran.stdout.decode().splitlines()
    return [[w for w in line.split() if w not in ptbtokenizer.PUNCTUATIONS] for line in lines]


@needs_java
def test_tokens_equal_stanfords_on_awkward_text():
    assert [tokenize(caption) for caption in AWKWARD] == stanford(AWKWARD)


@needs_java
def test_tokens_equal_stanfords_on_all_of_cub(birds):
    dataset = load_dataset(birds)
    captions = [c for s in dataset.by_id().values() for c in s.captions]
    assert len(captions) == 117_880
    pairs = zip(captions, stanford(captions), strict=True)
    assert [caption for caption, tokens in pairs if tokenize(caption) != tokens] == []


@pytest.mark.parametrize("space", ["\n", "\r", "\v", "\f", "\u2028", "\x85"])
def test_a_line_break_in_a_caption_moves_no_other_caption(space):
    references = References([["a red bird on a twig"], ["two blue eggs in a nest"]])
    found = references.measure([f"a red{space}bird on a twig", "two blue eggs in a nest"])
    assert found["bleu4"].value == pytest.approx(100)


@needs_java
def test_meteor_equals_the_jars_own_score_and_survives_odd_text():
    rng = random.Random(0)
    words = ["a", "the", "bird", "birds", "red", "small", "little", "beak", "bill", "has", "with"]
    sentences = [" ".join(rng.choices(words, k=rng.randint(2, 9))) for _ in range(90)]
    references = [sentences[i : i + 2] for i in range(30, 90, 2)]
    odd = ["", "a\nbird ||| the\rbeak", "café 🐦", references[3][0]]
    captions = [" ".join(tokenize(text)) for text in (*odd, *sentences[4:30])]
    java = JavaMetrics()
    found = java.measure(captions, references)["meteor"]
    given = dict(enumerate(references)), {i: [caption] for i, caption in enumerate(captions)}
    score, each = java._meteor.compute_score(*given)
    assert found.value / 100 == pytest.approx(score)
    assert found.reduce(found.rows) / 100 == pytest.approx(each)


@pytest.fixture
def fake_java(tmp_path, monkeypatch):
    """A `java` whose METEOR dies, and whose SPICE gives captions' sizes in reverse order."""

    def install(version):
        script = f"""#!{sys.executable}
import json, sys
if "-version" in sys.argv:
    print('openjdk version "{version}"', file=sys.stderr)
elif "edu.anu.spice.SpiceScorer" in sys.argv:
    items = json.load(open("in.json"))[::-1]
    json.dump([{{"image_id": i["image_id"], "scores": {{"All": {{"f": len(i["test"]) / 10}}}}}}
               for i in items], open("out.json", "w"))
"""
        (tmp_path / "java").write_text(script)
        (tmp_path / "java").chmod(0o755)
        for jar in CORENLP:
            (tmp_path / jar).touch()
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setenv("CAPTIONLAB_CORENLP", str(tmp_path))
        return JavaMetrics()

    return install


def test_spice_follows_ids_and_a_dead_meteor_costs_only_meteor(fake_java):
    java = fake_java("1.8.0_292")
    found = java.measure(["a", "abc"], [["x"], ["y"]])
    assert found["spice"].rows[:, 0] == pytest.approx([10, 30])
    assert list(java.unavailable) == ["meteor"] and "meteor" not in found


def test_spice_names_a_java_that_is_too_new(fake_java):
    assert "Java 17" in fake_java("17.0.2").unavailable["spice"]
