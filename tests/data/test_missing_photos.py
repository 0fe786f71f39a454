"""A caption whose photo is missing is reported, and never goes to a photo of a similar name."""

import random

import pytest

from captionlab.data.layouts import load_dataset
from captionlab.errors import UserError
from captionlab.evaluation.caption_files.pairing import pair, with_photos
from captionlab.evaluation.caption_files.reading import read_captions, read_references
from tests.data.test_layouts import captions, coco, lay_out, problems

LOOK_ALIKES = ["1.jpg", "01.jpg", "dogs/1.jpg", "old/dogs/1.jpg", "cats/1.jpg", "a.jpg", "A.jpg"]
OTHERS = ["x.jpg", "y.jpg", "z.jpg"]


def rows(names, prefix=""):
    return "image,caption\n" + "".join(f"{prefix}{name},of {name} here\n" for name in names)


def read_back(root):
    """The captions of each photo that has any."""
    samples = load_dataset(root).by_id().values()
    found = {s.id: s.captions for s in samples if s.path.is_file()}
    return {name: texts for name, texts in found.items() if texts}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("prefix", ["", "images/", "C:\\set\\"])
def test_whichever_photos_are_lost_the_rest_keep_their_own_captions(tmp_path, seed, prefix):
    kept = random.Random(seed).sample(LOOK_ALIKES[:-1], 3) + OTHERS
    files = dict.fromkeys(kept)
    lay_out(tmp_path, files | {"metadata.csv": rows(LOOK_ALIKES + OTHERS, prefix)})
    assert read_back(tmp_path) == {name: (f"of {name} here",) for name in kept}


@pytest.mark.parametrize(
    "lost, present",
    [("dogs/1.jpg", "1.jpg"), ("1.jpg", "old/1.jpg"), ("01.jpg", "1.jpg"), ("1.jpg", "01.jpg")],
)
def test_nor_does_it_go_to_a_photo_without_a_row(tmp_path, lost, present):
    files = dict.fromkeys([present, *OTHERS]) | {"metadata.csv": rows([lost, *OTHERS])}
    found = problems(load_dataset(lay_out(tmp_path, files)))
    assert found == [("missing", lost), ("uncaptioned", present)]


def test_a_folders_table_does_not_take_another_folders_photo(tmp_path):
    files = dict.fromkeys(["train/x.jpg", "train/y.jpg", "test/1.jpg"])
    files["train/metadata.csv"] = rows(["x.jpg", "y.jpg", "1.jpg"])
    assert ("missing", "train/1.jpg") in problems(load_dataset(lay_out(tmp_path, files)))


def test_spellings_of_one_path_are_one_photo(tmp_path):
    names = ["a/1.jpg", "./a/1.jpg", "a\\1.JPG", f"{tmp_path}/a/1.jpg"]
    lay_out(tmp_path, {"a/1.jpg": None, "metadata.csv": rows(names)})
    assert len(read_back(tmp_path)["a/1.jpg"]) == 4


@pytest.mark.parametrize("tree, lost", [("", "01"), ("captions/", "dogs/1")])
def test_a_text_file_whose_photo_is_lost(tmp_path, tree, lost):
    files = {"1.jpg": None, f"{tree}1.txt": "a tram", f"{tree}{lost}.txt": "a dog"}
    dataset = load_dataset(lay_out(tmp_path, files))
    assert captions(dataset)["1.jpg"] == ["a tram"]
    assert problems(dataset) == [("missing", f"{tree}{lost}.txt")]


def test_a_coco_id_finds_only_the_photo_that_has_it(tmp_path):
    document = coco({1: "9.jpg"}, [(1, "a tram"), (9, "a dog")])
    lay_out(tmp_path, {"9.jpg": None, "captions.json": document})
    assert read_back(tmp_path) == {"9.jpg": ("a tram",)}
    document["images"].append({"id": "01", "file_name": "8.jpg"})
    with pytest.raises(UserError, match="one id to '9.jpg' and '8.jpg'"):
        load_dataset(lay_out(tmp_path, {"captions.json": document}))


def test_a_score_pairs_no_caption_or_photo_with_a_look_alike(tmp_path):
    references = read_references(dict.fromkeys(["1.jpg", *OTHERS], "a tram"))
    with pytest.raises(UserError, match="no references for 'dogs/1.jpg'"):
        pair(read_captions(dict.fromkeys(["dogs/1.jpg", *OTHERS], "a dog")), references)
    references = read_references({"1.jpg": "a tram", "dogs/1.jpg": "a dog"})
    with pytest.raises(UserError, match="no photo for 'dogs/1.jpg'"):
        with_photos(references.texts, references, lay_out(tmp_path, {"1.jpg": None}))
