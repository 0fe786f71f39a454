import hashlib
import json
import shutil
import tarfile
import threading
import time
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import captionlab
from captionlab.cli import main
from captionlab.data import download
from captionlab.data.layouts import load_dataset
from captionlab.data.store import bundled
from captionlab.subjects.birds import cub_archives
from captionlab.subjects.everyday import coco
from captionlab.ui.admin.workspace import Workspace
from tests.made_up import draw_shape, make_cub


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    """Both archives, laid out inside as the official ones are."""
    folder = tmp_path_factory.mktemp("archives")
    birds = make_cub(folder / "birds")
    with tarfile.open(folder / "photos.tgz", "w:gz") as tar:
        tar.add(birds / "CUB_200_2011", "CUB_200_2011")
        tar.add(birds / "CUB_200_2011" / "images.txt", "attributes.txt")
    shutil.make_archive(folder / "text", "zip", birds, "text")
    with zipfile.ZipFile(folder / "captions.zip", "w") as zipped:
        zipped.write(folder / "text.zip", "birds/text.zip")
        zipped.writestr("__MACOSX/birds/train/._filenames.pickle", "")
        for name in ("train/filenames.pickle", "test/filenames.pickle"):
            zipped.write(birds / name, f"birds/{name}")
    (folder / "quota.html").write_text("<html>Too many users have viewed this file</html>")
    return folder


@pytest.fixture
def server(archives, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked = int(self.headers.get("Range", "bytes=0-")[6:-1])
            served.requests.append((self.path, asked))
            path, start = archives / self.path[1:], asked if served.ranges else 0
            if not path.exists():
                return self.send_error(404)
            data = path.read_bytes()
            self.send_response(416 if start >= len(data) else 206 if start else 200)
            self.send_header("Content-Length", str(len(data) - start))
            self.end_headers()
            self.wfile.write(data[start : served.cut if "photos" in self.path else None])
            return served.stall.wait(120) if "photos" in self.path else None

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "PAUSE_SECONDS", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.ranges, served.cut = [], True, None
        served.stall = threading.Event()  # While it is clear, the photos' download hangs.
        served.stall.set()
        served.url = f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.stall.set()
        served.shutdown()


@pytest.fixture
def command(archives, server, tmp_path):
    md5 = hashlib.md5((archives / "photos.tgz").read_bytes()).hexdigest()

    def run(base=server.url, captions="captions.zip", md5=md5):
        sources = ["--photos", f"{base}/photos.tgz", "--captions", f"{base}/{captions}"]
        return main(["prepare", str(tmp_path), *sources, *(["--photos-md5", md5] if md5 else [])])

    return run


def contents(folder):
    dataset = load_dataset(folder)
    samples = [*dataset.train, *dataset.val, *dataset.test]
    return [(s.id, s.captions, s.box, s.path.read_bytes()) for s in samples]


def test_a_download_gives_the_dataset_and_a_second_run_does_nothing(
    command, server, archives, tmp_path
):
    assert command() == 0 and command() == 0
    assert contents(tmp_path) == contents(archives / "birds")
    assert server.requests == [("/captions.zip", 0), ("/photos.tgz", 0)]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_resumes(command, server, archives, tmp_path, capsys, ranges):
    server.cut, server.ranges = 1000, ranges
    assert command() == 1
    assert "The same command resumes" in capsys.readouterr().err
    server.cut, server.requests = None, []
    assert command() == 0
    assert server.requests == [("/photos.tgz", 1000)]
    assert contents(tmp_path) == contents(archives / "birds")


def test_archives_on_disk_need_no_network(command, server, archives, tmp_path):
    assert command(base=archives) == 0
    for part in ("CUB_200_2011", "text"):
        shutil.rmtree(tmp_path / part)
    shutil.copy(archives / "photos.tgz", tmp_path / "CUB_200_2011.tgz.part")  # killed at the end
    shutil.copy(archives / "captions.zip", tmp_path / "birds.zip")
    assert command() == 0
    assert server.requests == [("/photos.tgz", (archives / "photos.tgz").stat().st_size)]
    assert contents(tmp_path) == contents(archives / "birds")


def test_a_wrong_sum_discards_a_download_but_never_a_persons_file(
    command, archives, tmp_path, capsys
):
    assert command(md5=None) == 1 and command(base=archives, md5=None) == 1
    assert capsys.readouterr().err.count("not 97eceeb196236b17998738112f37df78") == 2
    assert not list(tmp_path.glob("CUB*")) and (archives / "photos.tgz").exists()


def test_the_remedy_for_a_persons_file_with_another_sum_works(command, archives, capsys):
    assert command(base=archives, md5=None) == 1
    told = capsys.readouterr().err
    assert "give its sum with --photos-md5" in told and "emove" not in told
    assert command(base=archives, md5=told.partition("MD5 sum ")[2][:32]) == 0


@pytest.mark.parametrize(
    "name, message",
    [("quota.html", "not a zip"), ("gone.zip", "HTTP 404"), ("text.zip", "it has no train")],
)
def test_a_wrong_answer_is_explained(command, capsys, name, message):
    assert command(captions=name) == 1
    assert message in capsys.readouterr().err


def test_captions_that_are_not_the_published_ones_get_a_warning(
    command, archives, monkeypatch, capsys
):
    assert command() == 0
    assert "do not match their checksum" in capsys.readouterr().out
    monkeypatch.setattr(
        cub_archives, "TEXT_SHA256", cub_archives.text_digest(load_dataset(archives / "birds"))
    )
    assert command() == 0
    assert "split match their checksum" in capsys.readouterr().out


def test_the_checksum_is_that_of_the_published_captions_and_split(birds):
    dataset = load_dataset(birds)
    assert cub_archives.text_digest(dataset) == cub_archives.TEXT_SHA256
    first, *rest = dataset.test
    reworded = replace(first, captions=("a bird", *first.captions[1:]))
    for changes in ({"test": [reworded, *rest]}, {"val": [*dataset.val, first], "test": rest}):
        assert cub_archives.text_digest(replace(dataset, **changes)) != cub_archives.TEXT_SHA256


def test_admins_download_is_cancelled_and_goes_on_from_what_it_has(
    server, archives, tmp_path, monkeypatch
):
    for kind, name in {"PHOTOS": "photos.tgz", "CAPTIONS": "captions.zip"}.items():
        monkeypatch.setenv(f"CAPTIONLAB_CUB_{kind}", f"{server.url}/{name}")
    photos = (archives / "photos.tgz").read_bytes()
    monkeypatch.setenv("CAPTIONLAB_CUB_PHOTOS_MD5", hashlib.md5(photos).hexdigest())
    workspace = Workspace(tmp_path)
    job, captions = workspace.downloads()[0], (archives / "captions.zip").stat().st_size
    server.cut = 500
    server.stall.clear()
    job.start()
    while job.received() < captions + 500:
        assert job.state() == "running", job.log()
        time.sleep(0.05)
    job.stop(grace=2)
    assert (job.state(), workspace.datasets()) == ("cancelled", [])
    server.cut = None
    server.stall.set()
    job.start()
    while job.state() == "running":
        time.sleep(0.05)
    assert job.state() == "ready" and server.requests[-1] == ("/photos.tgz", 500)
    assert contents(*workspace.datasets()) == contents(archives / "birds")


@pytest.fixture
def prepare_coco(archives, server, tmp_path):
    """Twelve drawings, in three archives that are laid out inside as the official ones are."""
    images, arguments = [], []
    for home, splits in {
        "train2014": ["train"] * 6,
        "val2014": ["restval", "val", "test"] * 2,
    }.items():
        with zipfile.ZipFile(archives / f"{home}.zip", "w") as zipped:
            for number, split in enumerate(splits, len(images)):
                name, (photo, texts) = f"COCO_{home}_{number:012}.jpg", draw_shape(number)
                with zipped.open(f"{home}/{name}", "w") as file:
                    photo.save(file, "JPEG")
                sentences = [{"raw": text, "tokens": text.split()} for text in texts]
                ids = {"imgid": number + 50, "cocoid": number, "split": split}
                images.append({"filepath": home, "filename": name, "sentences": sentences} | ids)
        md5 = hashlib.md5((archives / f"{home}.zip").read_bytes()).hexdigest()
        arguments += ["--photos", f"{server.url}/{home}.zip", "--photos-md5", md5]
    with zipfile.ZipFile(archives / "karpathy.zip", "w") as zipped:
        zipped.writestr("dataset_coco.json", json.dumps({"images": images, "dataset": "coco"}))
        zipped.writestr("dataset_flickr8k.json", json.dumps({"images": []}))
    return [
        "prepare",
        str(tmp_path / "coco"),
        "--captions",
        f"{server.url}/karpathy.zip",
        *arguments,
    ]


def test_coco_gets_karpathys_split_and_only_what_it_lacks(
    prepare_coco, server, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(coco, "SPLIT_SIZES", (8, 2, 2))
    assert main(prepare_coco[:-4]) == 1 and "once for each" in capsys.readouterr().err
    assert main(prepare_coco) == 0 and "as many photos as Karpathy's" in capsys.readouterr().out
    dataset = load_dataset(tmp_path / "coco")
    assert [sample.id[-6:-4] for sample in dataset.test] == ["08", "11"]
    assert dataset.test[0].captions == tuple(draw_shape(8)[1])
    dataset.test[0].path.unlink()
    assert main(prepare_coco) == 0 and "Warning: Karpathy's splits" in capsys.readouterr().out
    shutil.rmtree(tmp_path / "coco" / "val2014")
    assert main(prepare_coco) == 0 and dataset.test[0].path.exists()
    assert [path for path, _ in server.requests] == [
        "/karpathy.zip",
        "/train2014.zip",
        "/val2014.zip",
    ]


def test_each_everyday_recipe_trains_on_prepared_coco(prepare_coco, tmp_path):
    assert main(prepare_coco) == 0
    recipes = {path.stem for path in bundled("training").glob("everyday*.toml")}
    for name in sorted(recipes - {"everyday-tokenizer"}):
        shorter = ["train.steps=2", "train.batch_size=4", "data.min_count=1"]
        where = ["--data", str(tmp_path / "coco"), "--out", str(tmp_path / name)]
        assert main(["train", name, *where, "--set", *shorter]) == 0
        model = captionlab.load(tmp_path / name / "last")
        assert model.subject.name == "everyday" and len(model.styles) <= 1
        assert set(draw_shape(0)[1][0].lower().split()[:2]) <= set(model.vocabulary.tokens)
