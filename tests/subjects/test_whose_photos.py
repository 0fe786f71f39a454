"""Which subject a photo has, and a dataset: one answer for every command."""

import json
import shutil

import pytest
from PIL import Image

import captionlab
from captionlab.cli import main
from captionlab.data.dataset import Dataset, Sample
from captionlab.data.photos import crop, load_photo
from captionlab.subject import Subject, subject_named, subject_of_dataset

BIRDS, EVERYDAY = (subject_named(name).gallery for name in ("birds", "everyday"))


def test_a_flock_or_a_bird_beside_a_person_is_a_scene():
    photo = load_photo(BIRDS / "kingfisher.jpg")
    bird = crop(photo, subject_named("birds").frame(photo))
    flock = Image.new("RGB", (600, 600), photo.getpixel((5, 5)))
    with_person = load_photo(EVERYDAY / "photographer.jpg").resize((600, 600))
    alone = flock.copy()
    for scene in (alone, with_person):
        scene.paste(bird.resize((260, 300)), (340, 150))
    for corner in ((20, 20), (380, 20), (20, 380), (380, 380)):
        flock.paste(bird.resize((200, 200)), corner)
    found = [captionlab.model_for(scene) for scene in (alone, flock, with_person)]
    assert found == ["mc-diffusion", "everyday", "everyday"]


@pytest.mark.parametrize(
    "others, caption, subject, model",
    [
        ([], "a lark on a post", "birds", "mc-diffusion"),
        (["dog.jpg"], "this bird has a black beak", "everyday", "everyday"),
    ],
)
def test_check_and_evaluate_go_by_the_photos(tmp_path, capsys, others, caption, subject, model):
    photos = [*sorted(BIRDS.glob("*.jpg"))[:3], *(EVERYDAY / name for name in others)]
    rows = ["image,caption,split"]
    for photo, split in zip(photos, ["train", "val", "test", "test"], strict=False):
        shutil.copy(photo, tmp_path)
        rows.append(f"{photo.name},{caption},{split}")
    (tmp_path / "metadata.csv").write_text("\n".join(rows))
    assert main(["check", str(tmp_path)]) == 0
    assert f"subject is {subject}." in capsys.readouterr().out
    flags = ["--judge=none", "--no-java", "--no-baselines", "--steps=4", "--json"]
    assert main(["evaluate", "--data", str(tmp_path), *flags]) == 0
    found = json.loads(capsys.readouterr().out)
    # Facts would mislead both where the captions name no part, and where a photo shows no bird.
    assert found["model"] == model and "facts" not in found


class Reds(Subject):
    """Dark reds are doubtful: they are not claimed, and get no notice."""

    def belongs(self, photo):
        return photo.getpixel((0, 0))[0] > 200

    def notice(self, photo, box):
        return "" if photo.getpixel((0, 0))[0] > 100 else "It is not red."


class Boats(Subject):
    def describes(self, references):
        return all("boat" in group[0] for group in references)


@pytest.mark.parametrize(
    "train, test, caption, expected",
    [
        (["red"] * 30, ["red"] * 9 + ["blue"], "a boat", "reds"),
        (["red"] * 30, ["red"] * 7 + ["darkred"] * 3, "a sail", "reds"),
        (["red"] * 30, ["red"] * 7 + ["blue"] * 3, "a sail", "everyday"),
        (["red", "red", "blue"] * 20, [], "a sail", "everyday"),
        (["blue"] * 3, [], "a boat", "boats"),
    ],
)
def test_a_few_strays_leave_a_subject_and_more_make_a_mixed_set(
    tmp_path, own_tables, monkeypatch, train, test, caption, expected
):
    monkeypatch.setattr(type(subject_named("birds")), "belongs", lambda self, photo: False)
    captionlab.register("subject", "reds", Reds)
    captionlab.register("subject", "boats", Boats)
    samples = []
    for number, colour in enumerate([*train, *test]):
        Image.new("RGB", (4, 4), colour).save(path := tmp_path / f"{number}.png")
        samples.append(Sample(path.name, path, (caption,)))
    dataset = Dataset(tmp_path, "", samples[: len(train)], (), samples[len(train) :], False)
    assert subject_of_dataset(dataset).name == expected
