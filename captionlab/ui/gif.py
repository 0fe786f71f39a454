"""A recording as an animated GIF, for a slide or a README."""

import io
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.ImageColor import getrgb

from captionlab.data.photos import Box
from captionlab.data.pictures import from_url
from captionlab.data.text import PAD
from captionlab.ui.recording import Recording, code_map

PANEL, GAP, TOP, LINE = 256, 20, 40, 40
WIDTH = 4 * PANEL + 5 * GAP
PAPER, INK, MUTED, BLANK = "#ffffff", "#1b2430", "#59636f", "#dfe2e7"
ACCENT, REPLACED, HIDDEN, BOX = "#0b6aa8", "#a8327d", "#000000", "#ffc933"
CONFIDENCE = ("#f9e9b5", "#dbe7c8", "#bce4da", "#b5d9e4", "#aecdee")  # as in the player
GIVEN = "#e6f1f9"  # a word that the model did not write
EXACT = Image.Dither.NONE
SECONDS, HOLD_SECONDS, MOST_FRAMES = 5, 2.5, 40


def render_gif(recording: Recording) -> bytes:
    """The player's four pictures, over the caption as it is written."""
    steps = _changes(recording)
    widths = _slot_widths(recording)
    places = list(_flow(widths))
    height = places[-1][1] + LINE + 56 + 22 * len(_remarks(recording))
    masks = recording.masks()
    decoded = from_url(recording.scene.decoded).resize((PANEL, PANEL))
    whole = _code_map(recording, np.zeros_like(masks[0]))
    unused = Image.new("RGB", whole.size, BLANK)
    pictures = [_photo(recording), whole, unused, _painted(decoded, recording)]
    # One palette keeps the pictures from flickering, and lets the GIF store only what changes.
    inks, palette = _palettes(pictures)
    base = _titles(height, recording.guided).quantize(palette=inks, dither=EXACT)
    base.putpalette(palette.getpalette() or [])
    for panel, picture in enumerate(pictures):
        corner = _left(panel) + (PANEL - picture.width) // 2, TOP + (PANEL - picture.height) // 2
        dither = Image.Dither.FLOYDSTEINBERG if panel in (0, 3) else EXACT  # Codes are flat.
        base.paste(picture.quantize(palette=palette, dither=dither), corner)
    frames = [base.copy() for _ in steps]
    for frame, step in zip(frames, steps, strict=True):
        if recording.guided:  # No mask has been drawn at the start, so it shows the first step's.
            masked = _code_map(recording, masks[min(step or 1, len(masks) - 1)])
            frame.paste(masked.quantize(palette=palette, dither=EXACT), (_left(2), TOP))
        caption = _caption(recording, step, widths, places, height)
        frame.paste(caption.quantize(palette=inks, dither=EXACT), (0, height - caption.height))
    pace = 1000 * SECONDS / max(steps[-1], 8)
    durations = [*(max(round(gap * pace), 40) for gap in np.diff(steps)), 1000 * HOLD_SECONDS]
    buffer = io.BytesIO()
    frames[0].save(buffer, "GIF", append_images=frames[1:], duration=durations, loop=0)
    return buffer.getvalue()


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _left(panel: int) -> int:
    return GAP + panel * (PANEL + GAP)


def _changes(recording: Recording) -> list[int]:
    """The first frame, the last, and those in which a token changed."""
    tokens = np.array(recording.tokens)
    changed = np.flatnonzero((tokens[1:] != tokens[:-1]).any(1)) + 1
    kept = changed[:: len(changed) // MOST_FRAMES + 1].tolist()
    return sorted({0, *kept, len(tokens) - 1})


def _slot_widths(recording: Recording) -> list[int]:
    """Each position is as wide as the widest word that it ever holds, so nothing jumps."""
    widths = []
    for column in zip(*recording.tokens, strict=True):
        words = (recording.words[str(i)][:24] for i in set(column) - {PAD, recording.mask})
        widths.append(round(max((_font(21).getlength(word) for word in words), default=8)) + 16)
    return widths


def _flow(widths: list[int]) -> Iterator[tuple[int, int]]:
    x, y = GAP, TOP + PANEL + GAP
    for width in widths:
        if x + width > WIDTH - GAP:
            x, y = GAP, y + LINE
        yield x, y
        x += width + 5


def _titles(height: int, guided: bool) -> Image.Image:
    canvas = Image.new("RGB", (WIDTH, height), PAPER)
    masked = "The masked view, for guidance" if guided else "The masked view is not used"
    titles = ("The photo", "Its codes: the whole view", masked, "Decoded from the codes")
    for panel, title in enumerate(titles):
        ImageDraw.Draw(canvas).text((_left(panel), 14), title, INK, _font(15))
    return canvas


def _remarks(recording: Recording) -> list[str]:
    return [text[:110] for text in (recording.scene.notice, recording.remark) if text]


def _painted(
    picture: Image.Image, recording: Recording, box: Sequence[float] = Box()
) -> Image.Image:
    """`picture` with the hidden codes blacked out, where the map covers this `box` of it."""
    grid, draw = recording.scene.grid, ImageDraw.Draw(picture, "RGBA")
    xs, ys = (
        np.linspace(box[axis], box[axis + 2], grid + 1) * picture.size[axis] for axis in (0, 1)
    )
    for row, column in (divmod(position, grid) for position in recording.settings.hidden):
        left, top, right, bottom = map(round, (xs[column], ys[row], xs[column + 1], ys[row + 1]))
        if left < right and top < bottom:
            draw.rectangle((left, top, right - 1, bottom - 1), HIDDEN)
    return picture


def _photo(recording: Recording) -> Image.Image:
    scene = recording.scene
    photo = from_url(scene.image)
    scale = PANEL / max(photo.size)
    photo = photo.resize((max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)))
    corners = np.multiply(scene.box, np.tile(np.subtract(photo.size, 1), 2))
    ImageDraw.Draw(_painted(photo, recording, scene.box)).rectangle(
        corners.tolist(), outline=BOX, width=2
    )
    return photo


def _code_map(recording: Recording, masked: np.ndarray) -> Image.Image:
    colours = np.where(masked, BLANK, recording.scene.colours)
    colours[list(recording.settings.hidden)] = HIDDEN
    return code_map(colours.tolist(), PANEL)


def _caption(
    recording: Recording, step: int, widths: list[int], places: list[tuple[int, int]], height: int
) -> Image.Image:
    """The part of a frame under the pictures."""
    canvas = Image.new("RGB", (WIDTH, height), PAPER)
    draw = ImageDraw.Draw(canvas)
    final = recording.tokens[-1]
    end = [*final, PAD].index(PAD)  # A word that stays beyond it is no part of the caption.
    for position, ((x, y), width) in enumerate(zip(places, widths, strict=True)):
        token, middle = recording.tokens[step][position], (x + width / 2, y + 17)
        chip, word = (x, y, x + width, y + 33), recording.words[str(token)][:24]
        if token == recording.mask:
            draw.rounded_rectangle(chip, 6, BLANK)
            held = (row[position] for row in recording.tokens[step::-1])
            if taken := next((i for i in held if i != recording.mask), PAD):  # It was remasked.
                draw.text(middle, recording.words[str(taken)][:24], MUTED, _font(21), "mm")
                draw.line((x + 6, y + 18, x + width - 6, y + 18), MUTED, 2)
        elif token == PAD or (position > end and token == final[position]):
            draw.circle(middle, 2, MUTED)
        elif token != final[position]:
            draw.rounded_rectangle(chip, 6, outline=REPLACED, width=2)
            draw.text(middle, word, REPLACED, _font(21), "mm")
        else:
            shade = CONFIDENCE[round(recording.confidence[step][position] / 25)]
            given = all(row[position] == token for row in recording.tokens[:step])
            draw.rounded_rectangle(chip, 6, GIVEN if given else shade)
            draw.text(middle, word, INK, _font(21), "mm")
            if position in dict(recording.settings.pins):
                draw.circle((middle[0], y + 2), 3, INK)
    for line, text in enumerate(_remarks(recording)):
        draw.text((GAP, places[-1][1] + LINE + 22 * line), text, INK, _font(15))
    first, last, y = recording.first_step, len(recording.tokens) - 1, height - 44
    draw.line((GAP, y, WIDTH - GAP, y), BLANK, 4)
    draw.line((GAP, y, GAP + (WIDTH - 2 * GAP) * step / max(last, 1), y), ACCENT, 4)
    progress = f"{recording.model}, step {first + step} of {first + last}"
    if 0 < recording.passes < last:
        progress += f" ({recording.passes} {'pass' if recording.passes == 1 else 'passes'} in all)"
    draw.text((GAP, y + 12), progress, INK, _font(15))
    if credit := recording.scene.credit:
        draw.text((WIDTH - GAP, y + 14), f"Photo: {credit}", MUTED, _font(13), "ra")
    return canvas.crop((0, TOP + PANEL + GAP, WIDTH, height))


def _palettes(pictures: list[Image.Image]) -> tuple[Image.Image, Image.Image]:
    """The colours of the text, and those followed by the pictures' own."""
    pairs = [(ground, INK) for ground in (PAPER, GIVEN, *CONFIDENCE)]
    pairs += [(PAPER, REPLACED), (BLANK, MUTED)]
    blends = [np.linspace(getrgb(ground), getrgb(ink), 6) for ground, ink in pairs]
    plain = [getrgb(colour) for colour in (MUTED, BLANK, ACCENT, HIDDEN, BOX)]
    text = np.concatenate([*blends, plain]).round().astype(int).flatten().tolist()
    sample = Image.fromarray(np.concatenate([picture.resize((96, 96)) for picture in pictures]))
    found = sample.quantize(255 - len(text) // 3).getpalette() or []
    inks, whole = Image.new("P", (1, 1)), Image.new("P", (1, 1))
    inks.putpalette(text)
    whole.putpalette(text + found)
    return inks, whole
