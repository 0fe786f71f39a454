"""The Explore tab as a person uses it."""

import json
import re
from urllib.parse import urlencode

import pytest

from captionlab.ui.photos import GALLERY

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright").expect
OPENING = GALLERY / "kingfisher.jpg"  # the photo that the app opens on
ALONE = """<!doctype html><body><script type="module">
import {mount} from "/explorer/explorer.js";
window.explorer = await mount(document.body, "/explorer/");
</script>"""


class Explorer:
    def __init__(self, page):
        self.page = page
        self.tokens = page.locator(".caption .tokens .token")
        self.counter = page.locator(".caption .counter")
        self.alert = page.locator(".explorer > .alert")
        self.tool = page.locator(".side .panel:visible")
        self.chips = page.locator(".chips .chip")
        self.earlier = page.locator(".earlier")
        self.change = page.locator(".what-changed")
        self.settle()

    def settle(self):
        self.page.wait_for_selector(".explorer[aria-busy=false]")

    @property
    def caption(self):
        return self.page.get_by_label("Finished caption").text_content()

    def words(self, within=".caption"):
        """What each position holds now. A struck-out word counts as a mask, which has no text."""
        texts = self.page.locator(f"{within} .tokens .token").all_text_contents()
        return [text * (k != "remasked") for text, k in zip(texts, self.kinds(within), strict=True)]

    def kinds(self, within=".caption"):
        chips = self.page.locator(f"{within} .tokens .token")
        return chips.evaluate_all("chips => chips.map(chip => chip.dataset.kind)")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def slider(self, name):
        return self.page.get_by_role("slider", name=name, exact=True)

    def open_tool(self, title):
        self.page.locator(".side .tabs").get_by_role("button", name=title).click()

    def set(self, label, value):
        """Change a setting under Sampler, and return the new recording."""
        self.open_tool("Sampler")
        field = self.tool.locator("label", has=self.page.get_by_text(label, exact=True))
        if field.locator("select").count():
            return self.rerun(lambda: field.locator("select").select_option(value))
        field.locator("input").fill(str(value))
        return self.rerun(lambda: field.locator("input").press("Tab"))

    def choose_model(self, name):
        self.open_tool("Model")
        return self.rerun(lambda: self.tool.get_by_role("combobox").select_option(name))

    def follow(self, **link):
        """Open the page again with these settings, and return its recording."""
        address = f"{self.page.url.partition('?')[0]}?{urlencode(link)}"
        return self.rerun(lambda: self.page.goto(address))

    def experiment(self, name):
        """Start one, and return its recording."""
        return self.rerun(self.button(name).click)

    def answer(self, action, act):
        """Do `act`, and return the answer to the request for `action` that it causes."""

        def answers(response):
            """The server gives an empty 204 to a request that a newer one has overtaken."""
            return response.url.endswith(f"/explorer/{action}") and response.status != 204

        with self.page.expect_response(answers) as caught:
            act()
        answer = caught.value.json()
        self.settle()
        return answer

    def rerun(self, act):
        return self.answer("run", act)["recording"]

    def runs(self, act):
        """Do `act`, which may ask for several runs, and return those that were answered."""
        responses = []
        self.page.on("response", listener := lambda response: responses.append(response))
        act()
        self.settle()
        self.page.remove_listener("response", listener)
        answered = (r for r in responses if r.url.endswith("/run") and r.status == 200)
        return [response.json()["recording"] for response in answered]

    def method(self, name):
        return self.page.get_by_role("radio", name=name, exact=True)

    def gaps(self, grid=16):
        """Which codes the masked view lacks."""
        read = """(canvas, grid) => {
            const {data} = canvas.getContext('2d').getImageData(0, 0, 512, 512);
            const middle = (index) => Math.floor((index + 0.5) * 512 / grid);
            return Array.from({length: grid ** 2}, (_, i) =>
                !data[4 * (512 * middle(Math.floor(i / grid)) + middle(i % grid)) + 3]);
        }"""
        return self.page.locator("canvas.masked").evaluate(read, grid)

    def upload(self, file):
        self.page.locator(".toolbar input[type=file]").set_input_files(file)

    def point(self, target, x, y=0.5):
        box = target.bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def drag(self, target, start, end):
        """Between two (x, y) fractions of `target`."""
        self.page.mouse.move(*self.point(target, *start))
        self.page.mouse.down()
        self.page.mouse.move(*self.point(target, *end), steps=3)
        self.page.mouse.up()

    def pixels(self, canvas, inset=12):
        """The RGBA of one pixel in each 32-pixel cell of a 16×16 board."""
        read = """(canvas, inset) => {
            const {data} = canvas.getContext('2d').getImageData(inset, inset, 512, 512);
            const start = (cell) => 4 * 32 * (512 * (cell >> 4) + cell % 16);
            return Array.from({length: 256}, (_, i) => [...data.slice(start(i), start(i) + 4)]);
        }"""
        return self.page.locator(canvas).evaluate(read, inset)

    def download(self, label, folder):
        with self.page.expect_download() as caught:
            self.button(label).click()
        path = folder / caught.value.suggested_filename
        caught.value.save_as(path)
        return path


def alone(visit):
    page = visit(path="/explorer/start")
    page.route(
        re.compile("/alone"), lambda route: route.fulfill(body=ALONE, content_type="text/html")
    )
    page.goto(page.url.replace("explorer/start", "alone"))
    return Explorer(page)


def in_plain_sight(part):
    """Whether all of it is inside the window, with nothing lying over it."""
    return part.evaluate("""(part) => {
        const {left, top, right, bottom, height} = part.getBoundingClientRect();
        if (!height || Math.min(left, top, innerWidth - right, innerHeight - bottom) < 0)
            return false;
        return [top + 3, (top + bottom) / 2, bottom - 3].every((y) => [0.1, 0.5, 0.9].every((x) => {
            const found = part.getRootNode().elementFromPoint(left + x * (right - left), y);
            return part.contains(found) || found?.contains(part);
        }));
    }""")


def spelled(recording, frame=-1):
    """What the chips of a frame should show."""
    row, final = recording["tokens"][frame], recording["tokens"][-1]
    end = [*final, 0].index(0) if "settings" in recording else len(final)
    return [
        ""
        if token in (0, recording["mask"]) or (position > end and token == final[position])
        else recording["words"][str(token)]
        for position, token in enumerate(row)
    ]


def as_file(name, content):
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}
