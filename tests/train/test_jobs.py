"""The job runner, with a stand-in for the trainer. The Admin tab's test runs the real one."""

import json
import os
import re
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from captionlab.cli import main
from captionlab.data.columns import Hints
from captionlab.errors import UserError
from captionlab.ui.admin.jobs import TrainingJob
from captionlab.ui.admin.process import PASSWORD, child_environment
from captionlab.ui.admin.workspace import RunRequest, Workspace
from tests.made_up import make_dataset

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a POSIX script")

SUBJECT = "data.subject=everyday"  # so that no model need look at the photos
# The run's name says how it behaves. It starts a worker in a session of its own.
STAND_IN = """\
import json, os, pathlib, subprocess, sys, time
out = pathlib.Path(sys.argv[sys.argv.index("--out") + 1])
assert "CAPTIONLAB_ADMIN_PASSWORD" not in os.environ
def fail(cause):
    ending = {"format": 1, "state": "failed", "cause": cause}
    pathlib.Path(os.environ["CAPTIONLAB_OUTCOME"]).write_text(json.dumps(ending))
    sys.exit("captionlab: what the log says is never read")
if out.name == "refuses":
    fail("The disk is full.")
(out / "unsaved").touch()
(out / "recipe.toml").write_text('kind = "diffusion"\\ntrain.steps = 4')
step = 4 if out.name == "finishes" else 1
(out / "metrics.jsonl").write_text(json.dumps({"step": step, "seconds": 10}) + '\\n{"half a li')
if out.name == "crashes":
    fail("MemoryError: no room")
if out.name != "finishes":
    worker = subprocess.Popen(["sleep", "120"], start_new_session=True)
    print("bar 1%\\rbar 99%\\nworker", worker.pid, flush=True)
    while out.name == "hangs" or not os.path.exists(os.environ["CAPTIONLAB_STOP"]):
        time.sleep(0.02)
    sys.exit("Stopped and saved")
"""


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{python}.py" "$@"\n')
    python.chmod(0o755)
    python.with_suffix(".py").write_text(STAND_IN)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv(PASSWORD, "secret")
    make_dataset(tmp_path / "allowed" / "set", photos=3)
    workspace = Workspace(tmp_path / "runs", [tmp_path / "allowed"])
    yield workspace
    for job in workspace.jobs():
        if job.name != "damaged":
            job.stop(grace=0)


def start(workspace, name, *overrides):
    data = workspace.roots[0] / "set"
    return workspace.start(RunRequest("smoke", data, name, (SUBJECT, *overrides)))


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def processes(job):
    until(lambda: "worker" in job.log().rpartition("$ ")[2])
    return [psutil.Process(job.record()["pid"]), psutil.Process(int(job.log().split()[-1]))]


def ended(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("name", ["saves", "hangs"])
def test_another_app_finds_the_job_and_stops_all_of_it(workspace, name):
    running = processes(start(workspace, name))
    job = Workspace(workspace.runs).job(name)
    status = job.status()
    assert (status.state, status.step, status.steps, status.seconds_left) == ("running", 1, 4, 30)
    assert "\nbar 99%\n" in job.log()
    job.stop(grace=30 if name == "saves" else 0.2)
    assert all(map(ended, running))
    assert job.status().state == "stopped"
    assert ("Stopped and saved" in job.log()) == (name == "saves")


@pytest.mark.parametrize(
    "name, state, cause",
    [
        ("finishes", "finished", ""),
        ("crashes", "failed", "MemoryError: no room"),
    ],
)
def test_an_end_shows_its_cause_and_frees_the_runner(workspace, name, state, cause):
    job = start(workspace, name)
    until(lambda: not job.status().active)
    assert (job.status().state, job.status().cause) == (state, cause)
    assert start(workspace, "next").status().active


def test_a_start_that_the_trainer_refuses_leaves_its_cause_and_no_run(workspace):
    job = start(workspace, "refuses")
    until(lambda: not job.status().active)
    assert workspace.jobs() == []
    assert workspace.refusal() == workspace.refusal() == "The disk is full."
    assert not job.folder.exists()
    start(workspace, "next")
    assert workspace.refusal() == ""


def test_a_failed_run_that_an_earlier_start_left_is_kept(workspace):
    (workspace.runs / "refuses").mkdir(parents=True)
    job = TrainingJob(workspace.runs / "refuses")
    job.launch(["train", "smoke", "--out", str(job.folder)])
    until(lambda: not job.status().active)
    assert workspace.refusal() == "" and workspace.job("refuses").status().state == "failed"


def test_a_run_that_cannot_resume_is_not_offered_or_advised_to(workspace):
    job = start(workspace, "crashes")
    until(lambda: not job.status().active)
    assert not job.is_resumable(job.status())
    with pytest.raises(UserError, match="no saved state"):
        workspace.resume("crashes")
    with pytest.raises(UserError, match=r"named crashes\. Use another run name\.$"):
        start(workspace, "crashes")


def test_a_command_writes_how_it_ended(tmp_path, monkeypatch):
    path = tmp_path / "outcome.json"
    monkeypatch.setenv("CAPTIONLAB_OUTCOME", str(path))
    assert main(["check", str(tmp_path / "nowhere")]) == 1
    assert "nowhere does not exist" in json.loads(path.read_text())["cause"]
    assert main(["check", str(make_dataset(tmp_path / "shapes")), "--no-birds"]) == 0
    assert json.loads(path.read_text()) == {"format": 1, "state": "finished", "cause": ""}


def test_a_trainer_imports_the_checkout_that_started_it():
    first = child_environment()["PYTHONPATH"].split(os.pathsep)[0]
    assert Path(first) == Path(__file__).parents[2]


def test_a_failure_is_forgotten_once_a_shell_has_finished_the_run(workspace):
    job = start(workspace, "crashes")
    until(lambda: not job.status().active)
    os.utime(job.folder / "outcome.json", (0, 0))
    (job.folder / "metrics.jsonl").write_text('{"step": 4}\n')
    assert job.status().state == "finished"


def test_a_killed_job_resumes_under_its_stored_recipe(workspace):
    job = start(workspace, "killed", "train.steps=4")
    leader, worker = processes(job)
    leader.kill()
    until(lambda: not job.status().active)
    assert "was killed" in job.status().cause
    assert workspace.resume("killed").status().active
    assert job.record()["arguments"][1] == str(job.folder / "recipe.toml")
    until(lambda: ended(worker))


def test_a_reused_process_id_is_not_taken_for_the_job(workspace):
    job = start(workspace, "crashes")
    until(lambda: not job.status().active)
    other = processes(start(workspace, "other"))[0]
    record = job.record() | {"pid": other.pid, "born": other.create_time() - 60}
    (job.folder / "job.json").write_text(json.dumps(record))
    job.stop(grace=0)
    assert not job.status().active and not ended(other)


def test_of_simultaneous_starts_one_wins(workspace):
    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(start, workspace, "") for _ in range(4)]
    assert sum("is training" in str(attempt.exception()) for attempt in attempts) == 3
    assert [job.name for job in workspace.jobs()] == ["smoke"]


def test_a_damaged_run_hides_no_other(workspace):
    (workspace.runs / "damaged").mkdir(parents=True)
    (workspace.runs / "damaged" / "job.json").write_text('{"format": 99}')
    assert "format 99" in TrainingJob(workspace.runs / "damaged").status().cause
    job = start(workspace, "fine")
    processes(job)
    (job.folder / "recipe.toml").write_text("")
    assert job.status().active  # Or its Stop button would be off.


def test_no_name_or_path_leaves_the_allowed_folders(workspace, tmp_path):
    allowed, secret = tmp_path / "allowed", tmp_path / "allowed-not"
    secret.mkdir()
    (secret / "metrics.jsonl").touch()
    (secret / "own.toml").write_text('kind = "diffusion"')
    workspace.runs.mkdir()
    for parent in (allowed, workspace.runs):
        (parent / "link").symlink_to(secret)
    good = {"recipe": "smoke", "data": allowed / "set", "name": "run", "overrides": []}
    bad = {
        "recipe": [str(secret / "own.toml"), "../training/smoke", "--help"],
        "data": [secret, allowed / ".." / secret.name, allowed / "link", "", "\0", workspace.runs],
        "name": ["../run", str(secret / "run"), "..", ".hidden", "datasets", "link", "a\nb"],
        "overrides": [
            [f"init={secret}"],
            [f'data={{vqgan_weights = "{secret}/a"}}'],
            *([f"{key}=tests"] for key in ("init", "data.tokenizer", "data.teacher")),
            [f"model.anything={allowed}/link"],
            [f"extends={secret}/own.toml"],
            [f"--out={secret}"],
        ],
    }
    assert workspace.recipe("smoke", [f"init={workspace.runs}/earlier"])
    for key, values in bad.items():
        for value in values:
            with pytest.raises(UserError):
                workspace.start(RunRequest(**good | {key: value}))
    for name in ("link", f"../{secret.name}", str(secret), None):
        with pytest.raises(UserError, match="no run named"):
            workspace.job(name)
    assert workspace.jobs() == []


def test_a_start_that_cannot_fit_is_refused_with_advice_that_works(workspace):
    def finetune(*overrides):
        data = workspace.roots[0] / "set"
        return workspace.start(RunRequest("finetune", data, "", [SUBJECT, *overrides]))

    with pytest.raises(UserError, match=r"shape of everyday \(width \d+ to 24\)") as fault:
        finetune("model.width=24")
    assert workspace.jobs() == [] and "finetune" not in workspace.refusal()
    assert finetune(re.search(r"Set (\S+),", str(fault.value))[1]).status().active


def test_only_idle_runs_and_uploads_can_be_removed(workspace):
    upload = make_dataset(workspace.uploads / "mine", photos=3)
    job = workspace.start(RunRequest("smoke", upload, "saves", [SUBJECT]))
    processes(job)
    for remove, what in [(workspace.remove_run, "saves"), (workspace.remove_upload, upload)]:
        with pytest.raises(UserError, match="is training"):
            remove(what)
    job.stop()
    with pytest.raises(UserError, match="Only a dataset that was uploaded"):
        workspace.remove_upload(workspace.roots[0] / "set")
    workspace.remove_upload(upload)
    with pytest.raises(UserError, match="mine was removed. Upload it again, as mine.zip"):
        workspace.resume("saves")
    workspace.remove_run("saves")
    assert not job.folder.exists() and not upload.exists() and workspace.roots[0].exists()


def test_a_zip_that_cannot_train_is_not_kept(tmp_path):
    archive = shutil.make_archive(tmp_path / "one", "zip", make_dataset(tmp_path / "one", photos=1))
    workspace = Workspace(tmp_path / "runs")
    with pytest.raises(UserError, match="one.zip has no usable validation photo") as fault:
        workspace.add_upload(Path(archive))
    assert "No problems" not in str(fault.value) and not list(workspace.uploads.iterdir())


def test_a_reserved_name_is_called_so(workspace):
    with pytest.raises(UserError, match="The name Datasets is reserved"):
        start(workspace, "Datasets")


def test_the_check_counts_every_photo_once(workspace):
    folder = make_dataset(workspace.roots[0] / "thirty", photos=30)
    (folder / "shape-0.jpg").rename(folder / "no caption.jpg")
    (folder / "shape-0.jpg").write_text("broken")
    limits = [SUBJECT, "data.limit=20", "data.val_limit=2"]
    report = workspace.check(RunRequest("smoke", folder, overrides=limits))
    *rows, total = map(int, re.findall(r"^  [a-z ]+?(\d+) photos", report, re.MULTILINE))
    left_out = map(int, re.findall(r"\((\d+) left out\)", report))
    assert sum(rows) + sum(left_out) == total == len(list(folder.glob("*.jpg")))


def test_a_zip_of_paragraphs_is_kept_and_the_forms_answer_reaches_the_command(workspace, tmp_path):
    folder = make_dataset(tmp_path / "prose", photos=4)
    (folder / "metadata.csv").unlink()
    for photo in list(folder.iterdir()):
        photo.with_suffix(".txt").write_text("This is a shape.\n\nIt has one colour.")
    upload = workspace.add_upload(Path(shutil.make_archive(folder, "zip", folder)))
    with pytest.raises(UserError, match="has paragraphs"):
        workspace.start(RunRequest("smoke", upload))
    flag = workspace.plan(RunRequest("smoke", upload, hints=Hints(caption_per="file")))[-1]
    assert main(["check", str(upload), "--no-birds", flag]) == 0
