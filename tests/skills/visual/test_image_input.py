import io
import random
import sys
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image, ImageOps

import askspan
from askspan import limits
from askspan.errors import InputError, LimitError, MissingExtraError
from askspan.skills.visual.image_input import load_image
from tests.skills.visual.support import create_exif, draw_red_circle, encode_image

IMAGE = draw_red_circle()
SIDEWAYS = IMAGE.transpose(Image.Transpose.ROTATE_90)


def compute_mean_error(image, expected):
    assert (image.mode, image.size) == ("RGB", expected.size)
    return np.abs(np.asarray(image, int) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
def test_exif_rotation_is_applied(image_format):
    assert compute_mean_error(load_image(encode_image(SIDEWAYS, image_format, exif=create_exif(6))).image, IMAGE) < 2


@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_matches_pillow(image_format, orientation):
    content = encode_image(IMAGE, image_format, exif=create_exif(orientation))
    assert compute_mean_error(load_image(content).image, ImageOps.exif_transpose(Image.open(io.BytesIO(content)))) == 0


def test_cmyk_multi_picture_and_transparent_files_match_rgb():
    transparent = np.array(IMAGE.convert("RGBA"))
    transparent[transparent[..., 1] == 255] = 0
    for content in (
        encode_image(IMAGE.convert("CMYK"), "JPEG"),
        encode_image(IMAGE, "MPO", save_all=True, append_images=[SIDEWAYS]),
        encode_image(Image.fromarray(transparent)),
    ):
        assert compute_mean_error(load_image(content).image, IMAGE) < 2


def test_16_bit_values_are_scaled_and_rotated():
    content = encode_image(Image.fromarray(np.asarray(SIDEWAYS.convert("L"), np.uint16) * 257), exif=create_exif(6))
    assert compute_mean_error(load_image(content).image, IMAGE.convert("L")) == 0


@pytest.mark.parametrize(("mode", "image_format"), [("RGB", "JPEG"), ("P", "PNG")])
def test_large_image_is_reduced_and_keeps_colour(mode, image_format):
    image = draw_red_circle((3_900, 2_600)).convert(mode, dither=Image.Dither.NONE)
    decoded = load_image(encode_image(image, image_format))
    assert decoded.image.width == pytest.approx(3_900 * decoded.scale) and decoded.scale < 0.5
    assert compute_mean_error(decoded.image.resize(IMAGE.size), IMAGE) < 5


def test_path_bytes_file_and_pillow_image_are_equivalent(tmp_path):
    (path := tmp_path / "photo").write_bytes(content := encode_image(SIDEWAYS, exif=create_exif(6)))
    with Image.open(path) as opened:
        for source in (path, str(path), content, io.BytesIO(content), opened):
            assert compute_mean_error(load_image(source).image, IMAGE) == 0


@pytest.mark.parametrize(
    ("create_source", "error", "message"),
    [
        (lambda: b"", InputError, "not a PNG"),
        (lambda: b"%PDF-1.7", InputError, "not a PNG"),
        (lambda: encode_image(IMAGE, "JPEG")[:900], InputError, "corrupt"),
        (lambda: encode_image(Image.new("1", (9_000, 8_000))), LimitError, "64,000,000 pixels"),
        (lambda: encode_image(IMAGE, "TIFF", save_all=True, append_images=[IMAGE]), LimitError, "2 pages"),
        (lambda: bytes(limits.MAX_IMAGE_BYTES + 1), LimitError, "bytes"),
        (lambda: "missing.png", InputError, "missing.png: No such file"),
        (lambda: __file__, InputError, "test_image_input.py: The file is corrupt, or is not"),
        (lambda: None, InputError, "got NoneType"),
        (lambda: Image.new("RGB", (0, 0)), InputError, "no pixels"),
    ],
)
def test_bad_image_is_rejected_before_any_model_loads(create_source, error, message):
    engine = askspan.open()
    engine.models = None
    with pytest.raises(error, match=message):
        engine.ask_image("What is this?", create_source())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
def test_corrupt_bytes_give_rgb_image_or_input_error(image_format):
    rng, original = random.Random(0), encode_image(draw_red_circle((24, 16)), image_format, exif=create_exif(6))
    for _ in range(150):
        content = bytearray(original)
        content[rng.randrange(len(content))] = rng.randrange(256)
        with suppress(InputError):
            assert load_image(content).image.mode == "RGB"


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    with pytest.raises(MissingExtraError, match=r"\[vision\]"):
        load_image(b"")
