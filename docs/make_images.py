"""Remake the screenshots and the GIF by driving the app: `python docs/make_images.py`.

It needs Playwright and a Chromium. The app runs without a dataset, so only free photos show.
"""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from captionlab.experiments.bench.server import running_app

IMAGES = Path(__file__).with_name("images")
SCREENSHOT_SHARE = 0.85  # of the run: late enough to read, and early enough to show masks


def main() -> None:
    with running_app() as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 900}, reduced_motion="reduce")
        page.set_default_timeout(120_000)
        page.goto(server.url)
        page.wait_for_selector(".explorer[aria-busy=false]")
        print(page.get_by_label("Finished caption").text_content())

        page.get_by_role("button", name="Save").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="GIF", exact=True).click()
        download.value.save_as(IMAGES / "run.gif")
        page.get_by_role("button", name="Model", exact=True).click()

        page.get_by_role("button", name="Hide the head").click()
        page.wait_for_selector(".before")
        scrubber = page.get_by_role("slider", name="Step", exact=True)
        scrubber.fill(str(round(SCREENSHOT_SHARE * int(scrubber.input_value()))))
        screenshot(page, "app.png")

        page.get_by_role("button", name="Reset").click()
        page.get_by_role("button", name="Dog").click()
        page.get_by_text("by everyday").wait_for()
        page.locator(".caption .token", has_text="dog").first.click()
        page.wait_for_selector(".candidates .bar")
        page.wait_for_selector(".boards.lit")
        screenshot(page, "why.png")


def screenshot(page: Page, name: str) -> None:
    page.mouse.move(0, 0)
    bottom = max(
        box["y"] + box["height"]
        for part in (".footnotes", ".side")
        if (box := page.locator(part).bounding_box())
    )
    with Image.open(io.BytesIO(page.screenshot(full_page=True))) as whole:
        part = whole.crop((0, 0, whole.width, round(bottom) + 10))
    part.convert("RGB").save(IMAGES / name, optimize=True)


if __name__ == "__main__":
    main()
