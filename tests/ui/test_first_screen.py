"""What lies inside the window of a laptop and of a phone, in the whole app."""

import pytest

from tests.ui.explorer_page import Explorer, expect, in_plain_sight

# What a browser's own bars leave of a 1366×768 laptop, and of a 375×812 phone.
LAPTOP, PHONE = {"width": 1366, "height": 650}, {"width": 375, "height": 700}
POINT = ("canvas.masked", ".caption .tokens", ".before", ".what-changed")


def out_of_sight(page, *parts):
    return [part for part in parts if not in_plain_sight(page.locator(part).first)]


@pytest.mark.parametrize("window", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_both_captions_and_the_code_map_stay_in_sight(visit, window):
    explorer = Explorer(page := visit(viewport=window))
    assert not out_of_sight(page, "canvas.map", *POINT[:2], ".method-switch", ".slider input")
    assert all(map(in_plain_sight, page.locator(".experiments button").all()))
    assert page.evaluate("document.documentElement.scrollWidth") <= window["width"]

    for name in ("Too much guidance", "Hide the head"):
        explorer.experiment(name)
        assert not out_of_sight(page, *POINT)
    now, before = (page.locator(part).bounding_box() for part in POINT[1:3])
    assert now["y"] + now["height"] <= before["y"]
    explorer.rerun(explorer.button("Reset").click)

    for name, value in (("Guidance γ", "7"), ("Mask rate", "0.25")):
        if window is PHONE and name == "Mask rate":  # A wheel's scroll could land after the fill.
            page.evaluate("scrollBy({ top: 80, behavior: 'instant' })")
        explorer.rerun(lambda: explorer.slider(name).fill(value))  # noqa: B023
        expect(explorer.change).to_contain_text(f"→ {value}.")
        assert in_plain_sight(explorer.slider(name)) and not out_of_sight(page, *POINT)

    explorer.tokens.nth(1).click()
    expect(explorer.tool.locator(".bar").first).to_be_visible()
    assert not out_of_sight(page, "canvas.map", *POINT[:2], ".candidates tr:has(.bar)")
    explorer.open_tool("Paint")
    assert in_plain_sight(explorer.tool.get_by_role("button", name="Undo"))
    assert not out_of_sight(page, "canvas.box", ".caption .tokens")

    explorer.open_tool("Model")
    explorer.button("γ × mask rate").click()
    explorer.rerun(page.locator(".grid button").last.click)
    expect(explorer.tokens.first).to_be_in_viewport()
    explorer.button("Whole run").click()

    tour = page.get_by_role("dialog", name="Tour")
    explorer.button("Take the tour").press("Enter")
    for stop in range(1, 8):
        expect(tour).to_contain_text(f"{stop} of 7")
        if stop == 5:
            expect(page.locator(".toured .bar").first).to_be_visible()
        assert not out_of_sight(page, ".toured", ".tour"), stop
        if stop in (2, 3):  # With reduced motion, the third stop does not play.
            assert (explorer.slider("Step").input_value() == "0") == (stop == 2)
        if stop == 5:
            explorer.answer("candidates", explorer.tokens.nth(2).click)
            expect(explorer.tool.locator("h3")).to_contain_text("position 3")
            assert not out_of_sight(page, ".caption .tokens", ".toured", ".tour")
            explorer.button("Next").focus()
        page.keyboard.press("Enter")
    expect(tour).to_be_hidden()
    expect(explorer.button("Take the tour")).to_be_focused()
