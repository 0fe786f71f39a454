"""The Admin tab in Chromium, with the real trainer."""

import json
import re
import shutil
import time
import zipfile

import psutil

import captionlab
from captionlab.ui.admin.jobs import TrainingJob
from captionlab.ui.shared import Shared
from tests.made_up import make_dataset
from tests.ui.explorer_page import Explorer, expect

SLOW = 300_000  # ms: a trainer starts by importing torch and encoding the photos


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def sign_in(page, password):
    page.get_by_label("Admin password").fill(password)
    button(page, "Sign in").click()


def choose(page, menu, option):
    page.locator("#admin").get_by_label(menu).click()
    page.get_by_role("option", name=option, exact=True).click()


def made_up_run(folder, losses, **info):
    """Three validated steps. The first is the best, and each checkpoint's config names its step."""
    kept = {"best": 1, "last": 3}
    for name, step in kept.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "config.json").write_text(json.dumps({"format": 1, "step": step}))
    (folder / "recipe.toml").write_text('kind = "diffusion"\ntrain.steps = 3')
    (folder / "run.json").write_text(json.dumps({"format": 1, "kept": kept, **info}))
    with (folder / "metrics.jsonl").open("w") as file:
        for step, loss in enumerate(losses, 1):
            samples = [{"id": "a", "caption": f"written at {step}", "reference": "a"}]
            record = {"step": step, "loss": loss, "val": {"score": loss}, "samples": samples}
            print(json.dumps(record), file=file)


def pause_after(job, step):
    """Freeze the trainer, so that "halfway" does not depend on the machine's speed."""
    while (status := job.status()).step < step:
        assert status.active, job.log()
        time.sleep(0.02)
    trainer = psutil.Process(job.record()["pid"])
    trainer.suspend()
    return trainer


def test_train_smoke_reload_halfway_and_caption_with_the_result(visit, app, tmp_path):
    shapes = make_dataset(tmp_path / "my shapes", photos=8)
    (shapes / "shape-7.jpg").write_text("broken")
    table = (shapes / "metadata.csv").read_text().splitlines()
    rows = ["Bild,Satz,Notiz", *(f"{row},seen on a monday" for row in table[1:])]
    (shapes / "metadata.csv").write_text("\n".join(rows))
    archive = shutil.make_archive(shapes, "zip", tmp_path, shapes.name)
    page, job = visit("Admin"), TrainingJob(app.runs / "my run")
    admin, status = page.locator("#admin"), page.locator("#admin-status")
    sign_in(page, app.password)

    expect(admin.get_by_label("Recipe")).to_have_value("quickstart")
    expect(admin.locator("#admin-command code")).to_contain_text("quickstart --data drawn-birds")
    admin.get_by_text("Add a dataset").click()
    expect(admin).to_contain_text("1.2 GB")
    (tmp_path / "bad.zip").write_text("no zip")
    admin.get_by_label("Upload a zip").set_input_files(tmp_path / "bad.zip")
    expect(admin.locator("#admin-upload .fault")).to_contain_text("bad.zip is no archive")
    admin.get_by_label("Upload a zip").set_input_files(archive)
    report = admin.get_by_label("Dataset check")
    expect(report).to_have_value(re.compile("Choose the columns under “Dataset”"))
    expect(admin.get_by_label("Recipe")).to_have_value("finetune")
    expect(admin.get_by_label("Photo column")).to_be_visible()
    expect(report).to_be_visible()
    admin.get_by_label("Recipe").fill("smoke")
    admin.get_by_label("Recipe").press("Enter")
    expect(admin.get_by_label("Steps", exact=True)).to_have_value("400")
    choose(page, "Photo column", "Bild")
    choose(page, "Caption column", "Satz")
    expect(report).to_have_value(
        re.compile("subject is everyday.*shape-7.jpg: not a photo.*needs 10 validation", re.DOTALL)
    )
    admin.get_by_label("Steps", exact=True).fill("0")
    expect(admin.locator("#admin-command")).to_contain_text("“Steps” should be")
    admin.get_by_label("Steps", exact=True).fill("40")
    choose(page, "The photos show", "Everyday")
    expect(report).to_be_hidden()
    admin.get_by_label("Recipe").focus()
    page.keyboard.press("Tab")  # The command below shows that the typed settings stay.
    admin.get_by_label("Run name").fill(job.name)
    admin.get_by_text("More settings").click()
    admin.get_by_label("Any other settings").fill("train.validate_evry=10")
    expect(admin.locator("#admin-command")).to_contain_text("Did you mean train.validate_every?")
    admin.get_by_label("Any other settings").fill("train.validate_every=10")
    command = (
        f"captionlab train smoke --data {app.runs}/datasets/my-shapes --out '{job.folder}' "
        "--photo-column=Bild --caption-column=Satz "
        """--set 'data.subject="everyday"' train.steps=40 train.validate_every=10"""
    )
    expect(admin.locator("#admin-command code")).to_have_text(command)
    page.reload()
    expect(admin.locator("#admin-command code")).to_have_text(command)
    try:
        button(page, "Start training").click()
        expect(status).to_contain_text("running")
        trainer = pause_after(job, 15)

        page.reload()
        expect(status).to_contain_text("running")
        page.get_by_role("tab", name="Explore").click()
        explorer = Explorer(page)
        assert explorer.caption  # It answers while the job lives.
        page.get_by_role("tab", name="Admin").click()
        expect(status).to_contain_text(re.compile(rf"runningstep {job.status().step} of 40.*left"))
        expect(button(page, "Start training")).to_be_disabled()
        expect(admin.locator(".js-plotly-plot .scatterlayer .trace")).to_have_count(1)
        expect(admin.locator(".js-plotly-plot").last).to_contain_text("Not measured")
        expect(admin.locator("#admin-samples output")).to_contain_text("step 10")
        expect(admin.locator(".sample img")).to_be_visible()

        button(page, "Stop").click()
        expect(status).to_contain_text("stopping")
        trainer.resume()
        expect(status).to_contain_text("stopped")
        assert not job.run.is_training()
        button(page, "Resume").click()
        expect(status).to_contain_text("finishedstep 40 of 40", timeout=SLOW)
    finally:
        job.stop(grace=0)
    assert [record["step"] for record in job.run.metrics()] == list(range(1, 41))
    expect(page.locator("#admin-log")).to_contain_text("Resuming after step")

    first = next(record["samples"][0] for record in job.run.metrics() if record.get("samples"))
    expect(status).to_contain_text("my shapes: 5 training")
    expect(status.locator(".verdict")).to_contain_text("Too few photos to tell.")
    expect(admin.locator("#admin-samples output")).to_have_text("step 40, kept")
    expect(admin.locator("#admin-score")).to_contain_text("There is no score")  # of one photo
    expect(button(page, "Download step 40")).to_be_enabled()
    admin.get_by_role("slider", name="Checkpoint").press("Home")
    expect(admin.locator(".sample .caption")).to_have_text(first["caption"] or "(empty)")
    expect(button(page, "Download the model")).to_be_disabled()  # Step 10 is not kept.
    admin.get_by_role("slider", name="Checkpoint").press("End")

    explorer.rerun(button(page, "Open step 40 in Explore").click)
    assert explorer.caption == job.run.metrics()[-1]["samples"][0]["caption"]
    expect(page.locator(".explorer")).to_contain_text("A validation photo of the run my run")
    page.get_by_role("tab", name="Admin").click()

    with page.expect_download() as download:
        button(page, "Download step 40").click()
    assert download.value.suggested_filename == "my run-step-40.zip"
    download.value.save_as(model := tmp_path / "handed on.zip")
    admin.get_by_label("Import a model's zip").set_input_files(model)
    expect(status).to_contain_text("handed-onimported")
    photo = shapes / "shape-0.jpg"
    explorer.rerun(button(page, "Open the model in Explore").click)
    explorer.rerun(lambda: explorer.upload(photo))
    assert explorer.caption == captionlab.load(model).caption(photo)
    expect(page.get_by_role("combobox", name="Model", exact=True)).to_have_value(
        re.compile("handed-on")
    )

    page.get_by_role("tab", name="Admin").click()
    page.once("dialog", lambda dialog: dialog.dismiss())
    button(page, "Remove").click()
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Remove").click()
    expect(status).to_contain_text(job.name)
    assert job.folder.exists() and not (app.runs / "handed-on").exists()

    # The app offers the run's model to every visitor, and so to other tests, until it is removed.
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Remove").click()
    expect(status).not_to_contain_text(job.name)
    offered = page.request.post(f"{app.url}/explorer/run", data="{}").json()["models"]
    assert offered == Shared().model_names()


def test_runs_are_compared_and_a_refusal_shows_its_cause_as_text(visit, app):
    for name, losses in {"one": [3, 2, 1], "two": [5, 4, 1], "other photos": [1, 1, 1]}.items():
        made_up_run(app.runs / name, losses, val_digest=name.endswith("photos") + 1)
    page = visit("Admin")
    sign_in(page, "wrong")
    expect(page.get_by_text("That is not the admin password.")).to_be_visible()
    sign_in(page, app.password)
    admin = page.locator("#admin")
    admin.get_by_label("one · finished").check()
    for key, step, name in [("Shift", 1, "best"), ("End", 3, "last")]:
        expect(admin.locator("#admin-status header b")).to_have_text("one")
        admin.get_by_role("slider", name="Checkpoint").press(key)
        expect(admin.locator("#admin-samples output")).to_have_text(f"step {step}, the {name}")
        expect(admin.locator(".sample .caption")).to_have_text(f"written at {step}")
        with page.expect_download() as download:
            button(page, f"Download step {step}").click()
        with zipfile.ZipFile(download.value.path()) as zipped:
            assert json.loads(zipped.read("one/config.json"))["step"] == step

    admin.get_by_label("Compare with").click()
    expect(page.get_by_role("option")).to_have_count(1)
    page.get_by_role("option", name="two").click()
    plot = admin.locator(".js-plotly-plot").first
    expect(plot.locator(".legendtext")).to_have_text(["one", "two"])
    assert plot.evaluate("plot => plot.data.map(line => line.y)") == [[3, 2, 1], [5, 4, 1]]

    (empty := app.allowed / "<img src=x>${1+1}").mkdir()
    admin.get_by_label("Dataset", exact=True).fill(str(empty))
    admin.get_by_label("Run name").fill("crash")
    expect(admin.locator("#admin-command")).to_contain_text(empty.name)
    button(page, "Start training").click()
    cause = page.locator("#admin-refusal .fault")
    expect(cause).to_contain_text(f"{empty} holds 0 photos and no captions", timeout=SLOW)
    expect(button(page, "Start training")).to_be_enabled()
    assert not (app.runs / "crash").exists()

    with page.expect_event("load"):
        button(page, "Sign out").click()
    expect(page.get_by_label("Admin password")).to_be_visible()
    assert not page.evaluate("sessionStorage['captionlab-admin']")
