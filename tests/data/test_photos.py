"""Each file as people really have it must give the pixels of its clean twin."""

import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw, ImageFile, ImageOps, PngImagePlugin

from captionlab.data.photos import Box, PhotoError, crop, load_photo, verify_photo
from captionlab.data.scan import find_photos
from tests.made_up import png_header


def scene(size=(96, 64)):
    """Smooth, and different in every corner."""
    x, y = np.meshgrid(np.linspace(0, 1, 96), np.linspace(0, 1, 64))
    channels = [40 + 180 * x, 60 + 150 * y, 128 + 60 * np.sin(5 * x + 3 * y)]
    return Image.fromarray(np.dstack(channels).astype(np.uint8)).resize(size, Image.BILINEAR)


def distance(photo, twin):
    assert (photo.mode, photo.size) == ("RGB", twin.size)
    return np.abs(np.asarray(photo, float) - np.asarray(twin.convert("RGB"), float)).mean()


def saved(image, path, *format, **options):
    image.save(path, *format, **options)
    return load_photo(path)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic", "avif"])
def test_all_eight_rotations(tmp_path, suffix):
    upright = np.asarray(scene())
    # The EXIF standard says where the stored first row and first column belong.
    across = upright.transpose(1, 0, 2)
    stored = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    stored += [across, across[::-1], across[::-1, ::-1], across[:, ::-1]]
    for orientation, pixels in enumerate(stored, 1):
        exif = Image.Exif()
        exif[0x0112] = orientation
        photo = saved(Image.fromarray(pixels), tmp_path / f"a.{suffix}", exif=exif.tobytes())
        assert distance(photo, scene()) < 3, orientation


def test_damaged_exif_is_ignored(tmp_path):
    assert distance(saved(scene(), tmp_path / "a.png", exif=b"Exif\0\0rubbish"), scene()) == 0


@pytest.mark.parametrize(
    "name, format, mode",
    [
        ("a.JPG", "JPEG", "RGB"),
        ("really a png.jpg", "PNG", "RGB"),
        ("mésange #1", "HEIF", "RGB"),
        ("a.jpg", "JPEG", "CMYK"),
        ("a.tif", "TIFF", "CMYK"),
        ("a.jpg", "JPEG", "L"),
        ("a.gif", "GIF", "P"),
        ("a.png", "PNG", "P"),
        ("a.bmp", "BMP", "1"),
    ],
)
def test_formats_modes_and_names(tmp_path, name, format, mode):
    twin = scene().convert(mode)
    assert distance(saved(twin, tmp_path / name, format), twin) < 2


def test_an_animation_gives_its_first_frame(tmp_path):
    frames = [scene().quantize(), ImageOps.invert(scene()).quantize()]
    photo = saved(frames[0], tmp_path / "a.gif", save_all=True, append_images=frames[1:])
    assert distance(photo, frames[0]) == 0


@pytest.mark.parametrize("size", [(96, 64), (2400, 1600)])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_pixels_hidden_by_transparency_stay_hidden(tmp_path, mode, size):
    left = (0, 0, size[0] // 2, size[1])
    image, options = scene(size), {}
    if mode == "P":
        image, options = image.quantize(255), {"transparency": 255}
        image.putpalette([*image.getpalette()[:765], 255, 0, 0])
        image.paste(255, left)
    else:
        image = image.convert(mode)
        alpha = image.getchannel("A")
        alpha.paste(0, left)
        image.putalpha(alpha)
    twin = image.convert("RGB")
    twin.paste("white", left)
    photo = saved(image, tmp_path / "a.png", compress_level=1, **options)
    assert distance(photo, load_photo(twin)) < 0.3


@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm"])
def test_sixteen_bit_grey(tmp_path, suffix):
    grey = scene().convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert distance(saved(deep, tmp_path / f"a.{suffix}"), grey) == 0


def display_p3():
    """sRGB's profile with Display P3's primaries, adapted to D50. The two share a tone curve."""
    data = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", data, data.index(tag) + 4)
        struct.pack_into(">3i", data, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(data)


@pytest.mark.parametrize("suffix", ["jpg", "png", "heic"])
def test_a_wide_gamut_photo_is_converted(tmp_path, suffix):
    to_p3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
    linear = ((np.asarray(scene()) / 255 + 0.055) / 1.055) ** 2.4 @ to_p3.T
    wide = Image.fromarray((255 * (1.055 * linear ** (1 / 2.4) - 0.055)).round().astype(np.uint8))
    photo = saved(wide, tmp_path / f"a.{suffix}", icc_profile=display_p3(), quality=95)
    assert distance(photo, scene()) < 2 < distance(wide, scene()) / 2


@pytest.mark.parametrize(
    "size, shrunk, decoded",
    [
        ((8001, 6001), (1024, 768), (2001, 1501)),
        ((16000, 900), (1024, 58), (2000, 113)),
        ((20, 13), (20, 13), (20, 13)),
    ],
)
def test_large_jpegs_decode_at_a_fraction_yet_match(tmp_path, monkeypatch, size, shrunk, decoded):
    twin = scene(size)
    for x in range(0, size[0], 400):  # Edges show a shift or aliasing that gradients would hide.
        ImageDraw.Draw(twin).line((x, 0, x + size[1] // 3, size[1]), "black", size[0] // 500)
    twin.save(tmp_path / "a.jpg", quality=95, subsampling=0)
    sizes, load = set(), ImageFile.ImageFile.load
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda im: sizes.add(im.size) or load(im))
    assert distance(load_photo(tmp_path / "a.jpg"), twin.resize(shrunk, Image.BICUBIC)) < 1.5
    assert sizes == {decoded}


def test_an_image_in_memory_is_left_alone_and_loading_twice_changes_nothing():
    large = scene((2000, 1500))
    once = load_photo(large)
    assert large.size == (2000, 1500)
    assert load_photo(once) is not once and distance(load_photo(once), once) == 0


@pytest.mark.parametrize("reader", [load_photo, verify_photo])
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "gif", "heic", "avif", "tiff"])
def test_a_file_that_is_cut_off_gets_one_line(tmp_path, reader, suffix):
    path = tmp_path / f"cut.{suffix}"
    scene().save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(PhotoError, match=rf"^cut\.{suffix} is [^\n]*damaged[^\n]*$"):
        reader(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "is empty"),
        (b"<html>", "is not a photo"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "is not a photo"),
        (png_header(20000, 10001), "200 megapixels"),
        (png_header(90000, 90000), "200 megapixels"),
        (101_000_000, "is 101 MB; the limit is 100 MB"),
        (100_000_001, "is 100,000,001 bytes; the limit is 100 MB"),
    ],
)
def test_refusals(tmp_path, content, message):
    with (tmp_path / "a.jpg").open("wb") as file:
        file.truncate(content) if isinstance(content, int) else file.write(content)
    with pytest.raises(PhotoError, match=message):
        load_photo(tmp_path / "a.jpg")


def test_flipped_bytes_give_a_photo_or_a_photo_error(tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    for suffix in ("jpg", "png", "webp", "gif", "heic"):
        path = tmp_path / f"a.{suffix}"
        scene((32, 24)).save(path)
        clean = np.frombuffer(path.read_bytes(), np.uint8)
        for _ in range(30):
            data = clean.copy()
            data[rng.integers(len(data), size=2)] = rng.integers(256, size=2)
            path.write_bytes(data.tobytes())
            try:
                outcomes.add(load_photo(path).mode)
            except PhotoError:
                outcomes.add("refused")
    assert outcomes == {"RGB", "refused"}


def test_a_crop_keeps_a_pixel():
    assert crop(scene(), Box(0.25, 0.5, 0.75, 1.2)).size == (48, 32)
    assert crop(scene(), Box(1, 1, 1, 1)).size == (1, 1)


def test_a_folder_scan_skips_what_is_no_photo(tmp_path):
    photos = ["b/x.HEIC", "img2.jpg", "IMG10.JPG", "no extension"]
    for name in [*photos, ".DS_Store", "._img2.jpg", "Thumbs.db", "img2.txt", "__MACOSX/a.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(find_photos([tmp_path])) == [tmp_path / name for name in photos]


@pytest.mark.parametrize("trailer", [b"", b"a phone's own data \xff\xc7\x00\x01 SEFT"])
def test_a_jpeg_with_every_pixel_needs_no_end_marker(tmp_path, trailer):
    noise = np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8)
    Image.fromarray(noise).save(whole := tmp_path / "whole.jpg")
    (path := tmp_path / "open.jpg").write_bytes(whole.read_bytes()[:-2] + trailer)
    assert load_photo(path) == load_photo(whole)
    path.write_bytes(whole.read_bytes()[:-40])
    with pytest.raises(PhotoError, match="cut off"):
        load_photo(path)


def test_a_png_may_have_megabytes_of_metadata(tmp_path, monkeypatch):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() + bytes(2_000_000)
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "layer " * 500_000, zip=True)
    for options in ({"icc_profile": profile}, {"pnginfo": notes}):
        assert distance(saved(scene(), tmp_path / "a.png", **options), scene()) < 0.5
    monkeypatch.setattr(PngImagePlugin, "MAX_TEXT_MEMORY", 2**21)
    with pytest.raises(PhotoError, match="has over 2 MB of metadata"):
        load_photo(tmp_path / "a.png")
