"""The Admin tab in Chromium, with the real trainer."""

import json
import re
import shutil
import time

import psutil

import captionlab
from captionlab.ui.admin.jobs import Job
from tests.made_up import make_dataset
from tests.ui.explorer_page import Explorer, expect

SLOW = 300_000  # ms: a trainer starts by importing torch and encoding the photos


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def sign_in(page, password):
    page.get_by_label("Admin password").fill(password)
    button(page, "Sign in").click()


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
    archive = shutil.make_archive(shapes, "zip", tmp_path, shapes.name)
    page, job = visit("Admin"), Job(app.runs / "my run")
    admin, status = page.locator("#admin"), page.locator("#admin-status")
    sign_in(page, app.password)

    expect(admin.get_by_label("Recipe")).to_have_value("quickstart")
    expect(admin.locator("#admin-command code")).to_contain_text("quickstart --data drawn-birds")
    admin.get_by_label("Recipe").fill("smoke")
    admin.get_by_label("Recipe").press("Enter")
    expect(admin.get_by_label("The photos show birds")).to_be_checked()
    admin.get_by_text("Add a dataset").click()
    expect(admin).to_contain_text("1.2 GB")
    (tmp_path / "bad.zip").write_text("no zip")
    admin.get_by_label("Upload a zip").set_input_files(tmp_path / "bad.zip")
    expect(admin.locator("#admin-upload .fault")).to_contain_text("bad.zip is no archive")
    admin.get_by_label("Upload a zip").set_input_files(archive)
    expect(admin.get_by_label("Dataset check")).to_have_value(
        re.compile("shape-7.jpg: not a photo.*do not look like birds", re.DOTALL)
    )
    admin.get_by_label("Steps", exact=True).fill("40")
    admin.get_by_label("The photos show birds").uncheck()
    expect(admin.get_by_label("Dataset check")).to_be_hidden()
    admin.get_by_label("Recipe").focus()
    page.keyboard.press("Tab")  # The command below shows that the typed settings stay.
    admin.get_by_label("Run name").fill(job.name)
    admin.get_by_text("More settings").click()
    admin.get_by_label("Any other settings").fill("train.validate_evry=10")
    expect(admin.locator("#admin-command")).to_contain_text("Did you mean train.validate_every?")
    admin.get_by_label("Any other settings").fill("train.validate_every=10")
    expect(admin.locator("#admin-command code")).to_have_text(
        f"captionlab train smoke --data {app.runs}/datasets/my-shapes --out '{job.folder}' "
        "--set train.steps=40 data.birds=false train.validate_every=10"
    )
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
        expect(admin.locator(".js-plotly-plot .scatterlayer .trace")).to_have_count(2)
        expect(admin.locator("#admin-samples output")).to_have_text("step 10")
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
    expect(admin.locator("#admin-samples output")).to_have_text("step 40")
    admin.get_by_role("slider", name="Checkpoint").press("Home")
    expect(admin.locator(".sample .caption")).to_have_text(first["caption"] or "(empty)")

    with page.expect_download() as download:
        button(page, "Download the model").click()
    download.value.save_as(model := tmp_path / "handed on.zip")
    admin.get_by_label("Import a model's zip").set_input_files(model)
    expect(status).to_contain_text("handed-onimported")
    photo = shapes / "shape-0.jpg"
    explorer.rerun(button(page, "Open in Explore").click)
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


def test_runs_are_compared_and_a_crash_shows_its_cause_as_text(visit, app):
    for name, losses in {"one": [3, 2], "two": [5, 4, 1]}.items():
        (app.runs / name).mkdir()
        records = [{"step": i, "loss": loss, "seconds": i} for i, loss in enumerate(losses, 1)]
        (app.runs / name / "metrics.jsonl").write_text(
            "".join(f"{json.dumps(r)}\n" for r in records)
        )
    page = visit("Admin")
    sign_in(page, "wrong")
    expect(page.get_by_text("That is not the admin password.")).to_be_visible()
    sign_in(page, app.password)
    admin = page.locator("#admin")
    admin.get_by_label("one · stopped").check()
    admin.get_by_label("Compare with").click()
    page.get_by_role("option", name="two").click()
    plot = admin.locator(".js-plotly-plot").first
    expect(plot.locator(".legendtext")).to_have_text(["one", "two"])
    assert plot.evaluate("plot => plot.data.map(line => line.y)") == [[3, 2], [5, 4, 1]]

    (empty := app.allowed / "<img src=x>${1+1}").mkdir()
    admin.get_by_label("Dataset", exact=True).fill(str(empty))
    admin.get_by_label("Run name").fill("crash")
    expect(admin.locator("#admin-command")).to_contain_text(empty.name)
    button(page, "Start training").click()
    cause = page.locator("#admin-status .fault")
    expect(cause).to_contain_text(f"{empty} holds 0 photos and no captions", timeout=SLOW)
    expect(button(page, "Start training")).to_be_enabled()

    with page.expect_event("load"):
        button(page, "Sign out").click()
    expect(page.get_by_label("Admin password")).to_be_visible()
    assert not page.evaluate("sessionStorage['captionlab-admin']")
