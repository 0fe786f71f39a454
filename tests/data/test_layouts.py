import json
import random
import shutil
import unicodedata

import pytest

from captionlab.data.check import check_dataset
from captionlab.data.layouts import load_dataset
from captionlab.errors import UserError
from tests.made_up import draw_shape, make_dataset


def lay_out(root, files):
    """A value of None makes a photo; text and bytes are written as they are; the rest is JSON."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            draw_shape(0, (16, 12))[0].save(path, "JPEG", comment=ascii(name))  # so no copy
        else:
            content = content if isinstance(content, str | bytes) else json.dumps(content)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def captions(dataset):
    return {s.id: list(s.captions) for s in [*dataset.train, *dataset.val, *dataset.test]}


def splits(dataset):
    return [sorted(s.id for s in split) for split in (dataset.train, dataset.val, dataset.test)]


def problems(dataset):
    return sorted((p.kind, p.file) for p in check_dataset(dataset, 24).problems)


EXPECTED = {"a.jpg": ["a café, “open”", "two; three"], "b.jpg": ["=one"]}
CLEAN = 'file_name,caption\na.jpg,"a café, “open”"\na.jpg,two; three\nb.jpg,=one\n'
SEMICOLONS = 'file_name;caption\r\na.jpg;a café, “open”\r\na.jpg;"two; three"\r\nb.jpg;=one\r\n'


@pytest.mark.parametrize(
    "name, content",
    [
        ("metadata.csv", CLEAN),
        ("Metadata.CSV", CLEAN.encode("utf-8-sig")),
        ("metadata.csv", CLEAN.encode("utf-16")),
        ("metadata.csv", CLEAN.encode("utf-16-le")),
        ("metadata.csv", SEMICOLONS.encode("cp1252")),
        ("metadata.csv", CLEAN.replace("\n", "\r")),
        ("metadata.csv", f"sep=;\nMy photos;\n;\n{SEMICOLONS};\n;\n"),
        ("metadata.csv", CLEAN.replace("file_name,caption", " File Name ,TEXT,,")),
        ("metadata.csv", CLEAN.replace("two; three", '"two;\n three"')),
        ("metadata.csv", CLEAN.replace("three", "\x1b[32mthree\x1b[0m")),
        ("captions.json", json.dumps(EXPECTED).replace("three", "three\\ud83d")),
        ("my photos.csv", CLEAN),
        ("captions.json", json.dumps(EXPECTED, indent=1)),
        (
            "metadata.json",
            json.dumps([{"image": k, "text": v} for k, v in EXPECTED.items()], indent=1),
        ),
        ("captions.txt", CLEAN.replace('"', "").replace("file_name", "image")),
        (
            "metadata.tsv",
            "id\timage\tcaption 1\tcaption 2\n1\ta\ta café, “open”\ttwo; three\n2\tb\t=one",
        ),
        (
            "metadata.jsonl",
            '{"file_name": "a.jpg", "text": ["a café, “open”", "two;\u2028three"]}\r\n\r\n'
            '{"File_Name": "b.jpg", "Text": "=one"}',
        ),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name, content):
    lay_out(tmp_path, {"a.jpg": None, "b.jpg": None, name: content, ".DS_Store": b"\0"})
    assert captions(load_dataset(tmp_path)) == EXPECTED
    assert captions(load_dataset(tmp_path / name)) == EXPECTED


@pytest.mark.parametrize(
    "written, stored",
    [
        ("a.jpg", "images/a.jpg"),
        ("images\\A.JPG", "images/a.jpg"),
        ("C:\\Users\\me\\set\\images\\a.jpg", "images/a.jpg"),
        ("./a", "a.png"),
        ("139", "000139.jpg"),
        ("139.0", "139.jpg"),
        ("é #1.jpg", unicodedata.normalize("NFD", "é #1.jpg")),
        ("v1.2", "v1.2.jpg"),
        ("at\xa09 AM.png", "at 9\u202fAM.png"),
    ],
)
def test_a_photo_is_found_by_the_name_people_write(tmp_path, written, stored):
    lay_out(tmp_path, {stored: None, "metadata.csv": f"image,caption\n{written},a x\n"})
    assert captions(load_dataset(tmp_path)) == {stored: ["a x"]}


def test_a_name_is_not_matched_to_another_folders_photo(tmp_path):
    lay_out(tmp_path, {"dogs/1.jpg": None, "metadata.csv": "image,caption\ncats/1.jpg,a cat\n"})
    assert problems(load_dataset(tmp_path)) == [
        ("missing", "cats/1.jpg"),
        ("uncaptioned", "dogs/1.jpg"),
    ]


def test_a_table_cannot_reach_outside_its_folder(tmp_path):
    outside = lay_out(tmp_path, {"secret.jpg": None}) / "secret.jpg"
    table = f"image,caption\n../secret.jpg,a x\n{outside},a y\n{'n' * 300}.jpg,a z\n"
    dataset = load_dataset(lay_out(tmp_path / "set", {"metadata.csv": table}))
    assert all(s.path.resolve().is_relative_to(tmp_path / "set") for s in dataset.train)
    assert [kind for kind, _ in problems(dataset)] == ["missing"] * 3


@pytest.mark.parametrize(
    "files, message",
    [
        ({}, "holds 2 photos and no captions"),
        ({"list.xlsx": b"PK"}, "list.xlsx, or save it as CSV"),
        ({"metadata.csv": "a,b\n1,2"}, "no column “image” for the photos. It has “a”, “b”"),
        ({"metadata.csv": "image,caption\n1.jpg,a x"}, "could be a/1.jpg or b/1.jpg"),
        ({"metadata.csv": "image,caption\n,a x\na/1,a y"}, "line 2, names no photo"),
        (
            {"metadata.csv": 'image,caption\na/1.jpg,"x\nb/1.jpg,y'},
            "after line 1, opens a double quote",
        ),
        ({"metadata.csv": "image,caption,split\na/1.jpg,a x,tset"}, "the split “tset”"),
        ({"metadata.csv": "image,caption,split\na/1,a x,test\na/1,a y,train"}, "is in both"),
        (
            {"metadata.csv": "image,text\na/1,a x", "metadata.tsv": "image\ttext\na/1\ta y"},
            "holds both",
        ),
        ({"metadata.jsonl": '{"image": "a/1.jpg"}\n{"image'}, "not valid JSON at line 2"),
        ({"metadata.jsonl": "[1]"}, "entry 1, should look like"),
        ({"captions.json": {"annotations": [{"caption": "x"}]}}, "no 'image_id' field"),
        ({"a/1.txt": "a x", "dataset.toml": "croped = true"}, "cropped = true"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        load_dataset(lay_out(tmp_path, {"a/1.jpg": None, "b/1.jpg": None} | files))


def test_splits_come_from_a_column_a_folder_or_a_tables_name(tmp_path):
    photos = dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"])
    column = "image,text,split\na,a x,Training\nb,a x,validation\nc,a x,test\n"
    tables = {
        f"{s}.csv": f"image,text\n{n},a x"
        for s, n in zip(["train", "dev", "test"], "abc", strict=True)
    }
    for name, files in {"column": {"metadata.csv": column}, "tables": tables}.items():
        dataset = load_dataset(lay_out(tmp_path / name, photos | files))
        assert splits(dataset) == [["a.jpg"], ["b.jpg"], ["c.jpg"]]
    for split in ("train", "valid", "test"):
        lay_out(
            tmp_path / "hub" / split, {"1.jpg": None, "metadata.csv": f"image,text\n1,the {split}"}
        )
    dataset = load_dataset(tmp_path / "hub")
    assert splits(dataset) == [["train/1.jpg"], ["valid/1.jpg"], ["test/1.jpg"]]
    assert dataset.val[0].captions == ("the valid",)


def test_the_made_split_ignores_row_order_and_place(tmp_path):
    first = make_dataset(tmp_path / "one", photos=50)
    second = shutil.copytree(first, tmp_path / "wrapper" / "two")
    header, *rows = (first / "metadata.csv").read_text().splitlines()
    random.Random(0).shuffle(rows)
    (second / "metadata.csv").write_text("\n".join([header, *rows]))
    train, val, test = splits(load_dataset(first))
    assert [len(train), len(val), len(test), len({*train, *val, *test})] == [40, 5, 5, 50]
    assert splits(load_dataset(second.parent)) == [train, val, test]


def test_text_files_beside_the_photos_or_in_their_own_tree(tmp_path):
    files = dict.fromkeys(["a.JPG", "b.png", "sub/a.jpg", "images/x/c.jpg", "bare.jpg"]) | {
        "a.txt": "the one\r\nthe two 🐦\r\n\r\n".encode("utf-16"),
        "b.png.txt": "it’s".encode("cp1252"),
        "sub/a.caption": "inner",
        "captions/x/c.txt": "apart",
        "sub/b.txt": "its photo is not b.png",
        "._a.txt": b"\0\5",
        "README.txt": "about",
        "dataset.toml": "cropped = true",
    }
    dataset = load_dataset(lay_out(tmp_path, files))
    assert captions(check_dataset(dataset, 24).usable) == {
        "a.JPG": ["the one", "the two 🐦"],
        "b.png": ["it’s"],
        "sub/a.jpg": ["inner"],
        "images/x/c.jpg": ["apart"],
    }
    assert problems(dataset) == [("missing", "sub/b.txt"), ("uncaptioned", "bare.jpg")]
    assert dataset.cropped


def test_a_caption_goes_to_the_jpeg_beside_a_raw_file(tmp_path):
    lay_out(tmp_path, {"a.CR2": b"raw", "a.JPG": None, "a.txt": "a x"})
    assert captions(load_dataset(tmp_path)) == {"a.JPG": ["a x"], "a.CR2": []}


def test_a_circle_of_links_ends(tmp_path):
    lay_out(tmp_path, {"a/1.jpg": None, "a/1.txt": "a x", "README": ""})
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert captions(load_dataset(tmp_path)) == {"a/1.jpg": ["a x"]}


def coco(names, annotations):
    return {
        "images": [{"id": key, "file_name": name} for key, name in names.items()],
        "annotations": [{"image_id": key, "caption": text} for key, text in annotations],
    }


def test_coco_joins_numbers_with_strings_and_loses_no_caption(tmp_path):
    files = dict.fromkeys(["train2017/001.jpg", "train2017/002.jpg", "val2017/003.jpg"]) | {
        "annotations/captions_train2017.json": coco(
            {1: "001.jpg", "2": "002.jpg"}, [("1", "A cat.\n"), (1, "Cat"), (2, "Dog"), (9, "Lost")]
        ),
        "annotations/captions_val2017.json": coco({3: "003.jpg"}, [(3, "A cow")]),
        "annotations/instances_train2017.json": "never read",
    }
    dataset = load_dataset(lay_out(tmp_path, files))
    usable = check_dataset(dataset, 24).usable
    assert dataset.layout == "coco"
    assert splits(usable) == [["train2017/001.jpg", "train2017/002.jpg"], ["val2017/003.jpg"], []]
    assert usable.train[0].captions == ("A cat.", "Cat")
    assert problems(dataset) == [("missing", "annotations/9")]
    one_file = load_dataset(tmp_path / "annotations" / "captions_val2017.json")
    assert captions(one_file) == {"val2017/003.jpg": ["A cow"]}


def test_karpathys_split_overrides_the_folders_and_cocos_files(tmp_path):
    stated = {"a": "restval", "b": "val", "c": "test"}
    images = [
        {"filepath": "val2014", "filename": f"{name}.jpg", "split": split}
        | {"sentences": [{"raw": f"Raw {name}."}, {"tokens": ["only", "tokens"]}]}
        for name, split in stated.items()
    ]
    files = dict.fromkeys(["val2014/a.jpg", "val2014/b.jpg", "images/c.jpg"]) | {
        "dataset_coco.json": {"images": images},
        "annotations/captions_val2014.json": coco({1: "a.jpg"}, [(1, "an other")]),
    }
    dataset = load_dataset(lay_out(tmp_path, files))
    assert splits(dataset) == [["val2014/a.jpg"], ["val2014/b.jpg"], ["images/c.jpg"]]
    assert dataset.train[0].captions == ("Raw a.", "only tokens")
