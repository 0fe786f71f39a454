"""The files of other captioning tools, with made-up content."""

import json
import shutil
import zipfile

import pytest

from captionlab.cli import main
from captionlab.data.archive import unzip
from captionlab.data.check import check_dataset
from captionlab.data.columns import Hints
from captionlab.data.layouts import load_dataset
from captionlab.data.names import Names
from captionlab.errors import UserError
from captionlab.evaluation.caption_files.pairing import pair, references_of
from captionlab.evaluation.caption_files.reading import read_captions, read_references
from tests.data.test_layouts import captions, coco, lay_out, splits

# The photos' numbers differ from the rows', so that a running id would find the wrong one.
TEXTS = {"2.jpg": ["a red bird", "it's small"], "3.jpg": ['"blue" bird'], "1.jpg": ["a gull"]}
PAIRS = [(name, text) for name, texts in TEXTS.items() for text in texts]
PHOTOS = {f"img/{name}": None for name in TEXTS}


def table(header, row, rows=PAIRS):
    return header + "".join(row.format(*cells, n=n) + "\n" for n, cells in enumerate(rows, 1))


def quoted(text):
    return '"' + str(text).replace('"', '""') + '"'


def turns(text):
    return [{"from": "human", "value": "<image>\nDescribe it."}, {"from": "gpt", "value": text}]


QUOTED = [(name, quoted(text)) for name, text in PAIRS]
KARPATHY = [
    {"filename": name, "imgid": n + 7, "sentences": [{"raw": text} for text in texts]}
    for n, (name, texts) in enumerate(TEXTS.items())
]
VIZWIZ = coco(
    {1: "2.jpg", 2: "3.jpg", 3: "1.jpg"}, [(list(TEXTS).index(k) + 1, t) for k, t in PAIRS]
)
VIZWIZ["annotations"] += [
    {"image_id": 1, "caption": "spam", "is_rejected": True},
    {"image_id": 2, "caption": "too dark", "is_precanned": True},
]
FILES = {
    "lists.csv": table("image,caption\n", "{},{}", [(k, quoted(v)) for k, v in TEXTS.items()]),
    "numpy.csv": table(
        "image,raw\n", "{},{}", [(k, quoted(str(v).replace(", ", "\n "))) for k, v in TEXTS.items()]
    ),
    "Flickr8k.token.txt": table("My birds\n", "{}#{n}\t{}\t", QUOTED),
    "results.csv": table("image_name| comment_number| comment\n", "{}| {n}| {}", QUOTED),
    "captions.txt": table("image_name|caption_number|caption_text\n", "{}|{n}|{}", QUOTED),
    "open_clip.csv": table("filepath\ttitle\n", "/mnt/x/img/{}\t{}", QUOTED),
    "label-studio.csv": table(
        "id,captioning,caption\n", "{n},/data/upload/1/9f3a1c0a-{},{}", QUOTED
    ),
    "blip.json": [{"image": f"img/{k}", "caption": t, "image_id": f"x_{k[0]}"} for k, t in PAIRS],
    "meta_cap.json": {name[0]: {"caption": texts, "tags": "bird"} for name, texts in TEXTS.items()},
    "llava.json": [{"id": "0", "image": k, "conversations": turns(t)} for k, t in PAIRS],
    "dataset_flickr8k.json": {"images": KARPATHY},
    "vizwiz.json": VIZWIZ,
}


@pytest.mark.parametrize("name", FILES)
def test_a_dataset_and_score_read_a_file_alike(tmp_path, name):
    others = {"notes.txt": "taken in May", "dataset.toml": "[[datasets]]\nresolution = 512"}
    root = lay_out(tmp_path / "set", PHOTOS | others | {name: FILES[name]})
    expected = {f"img/{photo}": texts for photo, texts in TEXTS.items()}
    assert captions(load_dataset(root)) == captions(load_dataset(root / name)) == expected
    references = read_references(root / name)
    given = read_captions(lay_out(tmp_path, {"p.json": {k: f"{k} here" for k in TEXTS}}) / "p.json")
    paired = pair(given, references)
    assert {text.split()[0]: references.texts[key] for key, text in paired.items()} == TEXTS


def test_splits_come_from_blips_names_and_flickrs_lists(tmp_path):
    names = dict(zip(("train", "val", "test"), TEXTS, strict=True))
    blip = {
        f"annotations/coco_karpathy_{s}.json": [{"image": k, "caption": "a bird"}]
        for s, k in names.items()
    }
    flickr = {f"text/Flickr_8k.{s.replace('val', 'dev')}Images.txt": k for s, k in names.items()}
    flickr |= {
        f"text/Flickr8k{kind}.token.txt": FILES["Flickr8k.token.txt"] for kind in ("", ".lemma")
    }
    for folder, files in {"blip": blip, "flickr": flickr}.items():
        dataset = load_dataset(lay_out(tmp_path / folder, PHOTOS | files))
        assert splits(dataset) == [[f"img/{name}"] for name in TEXTS]


def test_results_by_coco_id_find_their_photos_and_a_name_that_disagrees_is_named(tmp_path):
    root = lay_out(tmp_path / "set", PHOTOS | {"captions.json": VIZWIZ})
    rows = [{"image_id": n, "caption": f"of {name[0]}"} for n, name in enumerate(TEXTS, 1)]
    both = [row | {"file_name": f"{row['image_id']}.jpg"} for row in rows]
    lay_out(tmp_path, {"ids.json": rows, "both.json": both})
    references = references_of(load_dataset(root))
    assert pair(read_captions(tmp_path / "ids.json"), references) == {
        f"img/{k}": f"of {k[0]}" for k in TEXTS
    }
    with pytest.raises(UserError, match=r"1.jpg' by name, and .*2.jpg' by id"):
        pair(read_captions(tmp_path / "both.json"), references)


def test_a_stray_quote_in_a_tsv_takes_in_no_other_row(tmp_path):
    texts = {"1.jpg": '"little brown job', "2.jpg": "a gull", "3.jpg": 'its bill is 3"'}
    lay_out(tmp_path, PHOTOS | {"captions.tsv": table("image\tcaption\n", "{}\t{}", texts.items())})
    assert captions(load_dataset(tmp_path)) == {f"img/{k}": [text] for k, text in texts.items()}


@pytest.mark.parametrize(
    "files, message",
    [
        ({"a.csv": FILES["lists.csv"], "b.json": FILES["blip.json"]}, "both a.csv and b.json"),
        ({"a.csv": "pic,blurb\n1.jpg,x"}, "has “pic”, “blurb”.*--caption-column"),
        ({"a.json": [{"pic": "1.jpg", "blurb": "x"}]}, "has “pic”, “blurb”.*--caption-column"),
        ({"a.csv": "a,b,caption\n1.jpg,2.jpg,x"}, "names two photos in a row, in “a”, “b”"),
        (
            {"a.csv": f"image,caption\n1.jpg,{'x' * 135_000}"},
            "after line 1, .* has a cell of over 131,072",
        ),
        ({"00000.tar": b"x"}, "Unpack 00000.tar"),
        ({"train.parquet": b"x"}, "train.parquet, or save it as CSV"),
    ],
)
def test_what_could_be_misread_is_named(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        load_dataset(lay_out(tmp_path, PHOTOS | files))


def test_flags_or_a_dataset_toml_name_the_columns_and_the_encoding(tmp_path, capsys):
    text = "obraz,opis\n" + "".join(f"{name[0]},żółty ptak\n" for name in TEXTS)
    lay_out(tmp_path, PHOTOS | {"a.csv": text.encode("cp1250")})
    expected = {name: ["żółty ptak"] for name in PHOTOS}
    assert captions(load_dataset(tmp_path, Hints("cp1250", "obraz", "opis"))) == expected
    flags = "--encoding cp1250 --photo-column obraz --caption-column opis".split()
    path = str(tmp_path / "a.csv")
    flags += ["--references", path, "--reference-column", "opis", "--no-java", "--json"]
    assert main(["score", path, *flags]) == 0
    assert json.loads(capsys.readouterr().out)["bleu1"] == pytest.approx(100)
    options = 'encoding = "cp1250"\nphoto_column = "obraz"\ncaption_column = "opis"'
    assert captions(load_dataset(lay_out(tmp_path, {"dataset.toml": options}))) == expected


def test_a_name_may_have_moved_but_is_never_another_folders(tmp_path):
    names = Names([(name, name) for name in ("train/a/1.jpg", "val/b/1.jpg")], "here")
    assert names.find("/old/a/1.jpg") == names.find("A\\001.JPG") == "train/a/1.jpg"
    assert names.find("train/b/1.jpg") is names.find("c/1.jpg") is None


def test_a_zip_with_names_in_a_windows_code_page_or_too_deep_is_explained(tmp_path):
    folder = lay_out(
        tmp_path / "set", {"XXXX.jpg": None, "metadata.csv": "image,text\n麻雀.jpg,a x"}
    )
    archive = tmp_path / shutil.make_archive(folder, "zip", folder)
    archive.write_bytes(archive.read_bytes().replace(b"XXXX", "麻雀".encode("gbk")))
    unzip(archive, tmp_path / "unpacked")
    assert "local code page" in check_dataset(load_dataset(tmp_path / "unpacked"), 0).text()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("a/" * 1100 + "1.jpg", "x")
    with pytest.raises(UserError, match="folders more than 100 deep"):
        unzip(archive, tmp_path / "deep")


@pytest.mark.parametrize("header", ["", "image\tcaption\n"])
@pytest.mark.parametrize("row", ["{}#{n}\t{}", "{}#zhc#{n} {}"])
def test_captions_may_be_numbered_after_a_name_without_an_extension(tmp_path, header, row):
    header = header.replace("\t", " ") if " " in row else header
    text = table(header, row, [(name[0], text) for name, text in QUOTED])
    path = lay_out(tmp_path, PHOTOS | {"written-caption.txt": text}) / "written-caption.txt"
    assert captions(load_dataset(tmp_path)) == {f"img/{k}": texts for k, texts in TEXTS.items()}
    assert read_references(path).texts == {k[0]: texts for k, texts in TEXTS.items()}


def test_a_number_that_is_part_of_the_photos_names_stays(tmp_path):
    files = dict.fromkeys(["a.jpg", "a#1.jpg", "a#2.jpg"]) | {
        "c.csv": "image,text\na#1,x y\na#2,y z"
    }
    found = captions(load_dataset(lay_out(tmp_path, files)))
    assert found == {"a.jpg": [], "a#1.jpg": ["x y"], "a#2.jpg": ["y z"]}


def with_second_field(shape):
    """A file whose captions have an upper-case twin in the field `shout`."""
    said = {k: [{"caption": t, "shout": t.upper()} for t in texts] for k, texts in TEXTS.items()}
    images = [{"id": n, "file_name": k, "url": f"http://x/img/{k}"} for n, k in enumerate(TEXTS, 1)]
    entries = [{"image_id": i["id"]} | entry for i in images for entry in said[i["file_name"]]]
    bare = [{"image_id": e["image_id"], "text": e["caption"], "shout": e["shout"]} for e in entries]
    rows = [{"filename": k, "url": f"http://x/img/{k}", "sentences": v} for k, v in said.items()]
    return {
        "coco": {"images": images, "annotations": entries},
        "coco without caption": {"images": images, "annotations": bare},
        "karpathy": {"images": rows},
        "map": said,
    }[shape]


@pytest.mark.parametrize("shape", ["coco", "coco without caption", "karpathy", "map"])
def test_a_named_field_is_read_or_refused_in_every_shape(tmp_path, shape):
    path = lay_out(tmp_path, PHOTOS | {"captions.json": with_second_field(shape)}) / "captions.json"
    shouted = {f"img/{k}": [text.upper() for text in texts] for k, texts in TEXTS.items()}
    assert captions(load_dataset(tmp_path)) == {f"img/{k}": v for k, v in TEXTS.items()}
    for photo_column in ("", "file_name" if shape == "map" else "url"):
        hints = Hints(photo_column=photo_column, caption_column="Shout")
        assert captions(load_dataset(tmp_path, hints)) == shouted
        assert list(read_references(path, hints).texts.values()) == list(shouted.values())
    for hints in (Hints(caption_column="whisper"), Hints(photo_column="whisper")):
        with pytest.raises(UserError, match="“whisper”.*It has.*“shout”"):
            load_dataset(tmp_path, hints)


@pytest.mark.parametrize(
    "files, hints, message",
    [
        ({"a.json": TEXTS}, Hints(caption_column="blurb"), "has no “blurb”"),
        ({"img/1.txt": "a gull"}, Hints(caption_column="blurb"), "no table with a column “blurb”"),
        ({"img/1.txt": "a gull"}, Hints(photo_column="pic"), "no table with a column “pic”"),
        ({"img/1.txt": "a gull"}, Hints(caption_per="page"), "not 'page'"),
        ({"a.json": TEXTS}, Hints(caption_per="file"), "caption_per is for a text file"),
        (None, Hints(caption_column="blurb"), "drawn-birds layout, which has no columns"),
    ],
)
def test_a_hint_that_cannot_be_obeyed_is_refused(tmp_path, files, hints, message):
    with pytest.raises(UserError, match=message):
        load_dataset(lay_out(tmp_path, PHOTOS | files) if files else "drawn-birds", hints)


def test_a_named_column_chooses_the_table_over_text_files(tmp_path):
    texts = {f"img/{name[0]}.txt": "from a file" for name in TEXTS}
    lay_out(tmp_path, PHOTOS | texts | {"mine.csv": table("image,blurb\n", "{},{}", QUOTED)})
    found = captions(load_dataset(tmp_path, Hints(caption_column="blurb")))
    assert found == {f"img/{name}": texts for name, texts in TEXTS.items()}
