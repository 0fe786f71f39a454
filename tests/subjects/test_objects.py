"""The share of captions with an invented object, against answers worked out by hand."""

import pytest

import captionlab
from captionlab.evaluation.metrics.references import hold_out_person
from captionlab.subjects.everyday.objects import objects_in


@pytest.mark.parametrize(
    "caption, kinds",
    [
        ("Two women on benches, with their puppy.", {"person", "bench", "dog"}),
        ("a boy's hot-dogs beside a teddy bear", {"person", "hot dog", "teddy bear"}),
        ("a couple of giraffes and a baby elephant", {"giraffe", "elephant"}),
        ("a baby sitting with a banana at a table", {"person", "banana"}),
        ("a mother cat on a passenger train", {"cat", "train"}),
        ("a quiet street at night", set()),
    ],
)
def test_the_objects_that_a_caption_names(caption, kinds):
    assert objects_in(caption) == kinds


def test_a_synonym_is_no_invention_and_what_is_said_is_counted():
    references = {
        "1": "a lady on a sofa",
        "2": "a bus in the rain",
        "3": "a red kite",
        "4": "a cow",
    }
    captions = {
        "1": "a man on a couch",
        "2": "a bus and a dog and a dog",
        "3": "the sky",
        "4": "cows",
    }
    found = captionlab.score(captions, references).iloc[0]
    assert (found["invented"], found["objects"], found["twice"]) == (1 / 4, 5 / 4, 1 / 4)


def test_a_model_faces_the_references_that_the_person_faces():
    references = {"1": ["a cat", "a dog"], "2": ["a bus", "a truck"], "3": ["a cow", "one cow"]}
    said, _ = hold_out_person(list(references.values()))
    copied = dict(zip(references, said.values(), strict=True))
    found = captionlab.score(copied, references, baselines=True)
    assert found["invented"].tolist() == pytest.approx([2 / 3, 2 / 3], abs=1e-3)


def test_references_that_name_no_object_give_no_share():
    found = captionlab.score({"1": "ein Hund", "2": "a dog"}, {"1": "ein Hund", "2": "ein Boot"})
    assert "invented" not in found
