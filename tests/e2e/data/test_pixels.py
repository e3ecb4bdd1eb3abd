"""Netpbm, deep and transparent images, --pixel_range, and the warnings about what a model would see."""

import base64
import io
import json
import re
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors import safe_open
from support.data import TINY, encoded, idx_folder, photo, result, write
from support.pictures import as_ink, as_opaque, as_twelve_bits, levels, on_white, png16, stripe_folders, tiff
from support.serving import b64
from support.torch_weights import probabilities_by_class

VERSION_1 = Path(__file__).parents[2] / "fixtures/version1"
SHORT = [*TINY, "--train_steps", 6]
SUBFILE_TYPE, BITS, PHOTOMETRIC, MAX_SAMPLE_VALUE, SUBDIRECTORIES, EXTRA_SAMPLES = (
    254,
    258,
    262,
    281,
    330,
    338,
)


@pytest.fixture
def decode(our_pixels, tmp_path):
    """decode(content) is the pixels, or why they were refused."""

    def run(content, rules="decode"):
        path = write(tmp_path / "image", content)
        pixels, refusals = our_pixels(rules, [path])
        return pixels[path] if pixels else refusals[str(path)]

    return run


def noise(channels, high=255, low=0):
    """[19, 21, channels], with both ends of the range."""
    values = np.random.default_rng(channels).integers(low, high + 1, (19, 21, channels))
    values[0, 0], values[0, 1] = low, high
    return values


def opened(content):
    return Image.open(io.BytesIO(content))


@pytest.mark.parametrize("maxval", [1, 15, 100, 255, 256, 4095, 65535])
@pytest.mark.parametrize("magic", ["P2", "P3", "P5", "P6"])
def test_netpbm_of_any_maxval(decode, magic, maxval):
    values = noise(3 if magic in ("P3", "P6") else 1, maxval)
    content = f"{magic} # a note\r21\t19\n#\n{maxval}\n".encode()
    if magic in ("P2", "P3"):
        content += " # a row\n".join(" ".join(map(str, row.flat)) for row in values).encode()
    else:
        content += values.astype(">u2" if maxval > 255 else "u1").tobytes()
    theirs = opened(content)
    expected = levels(np.array(theirs), 0, 65535) if theirs.mode == "I" else theirs.convert("RGB")
    np.testing.assert_array_equal(decode(content), expected)


def test_plain_bitmaps_samples_that_look_like_spaces_and_floats(decode):
    for content in (b"P1 3 2 011\n1 0#x\n0", b"P5 3 1 255\n\n #"):
        np.testing.assert_array_equal(decode(content), opened(content).convert("RGB"))
    values = (noise(1)[..., 0] / 255).astype(np.float32)
    np.testing.assert_array_equal(decode(encoded(Image.fromarray(values), "PPM")), levels(values, 0, 1))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"P2 2 1 9 1 10", "above its maxval of 9"),
        (b"P2 2 1 9 1 x", "where a number belongs"),
        (b"P2 2 2 9 1 2 3", "cut short"),
        (b"P5 1 1 65536 ab", "maxval is 65536"),
        (b"P6 16000 16000 255 abc", "cut short"),
        (b"P6 99999 99999 255 abc", "limit of 268 megapixels"),
        (bytes(128) + b"DICM" + bytes(9), "DICOM files are not read; convert"),
        (b"\x93NUMPY\x01\x00", "NumPy files are not read; save"),
        (b"\xff\x0a\x00", "JPEG XL files are not read"),
        (b"<svg xmlns=''/>", "SVG files are not read; render"),
        (encoded(photo((99, 99, 99), 0), "JPEG2000"), "JPEG 2000 files are not read; convert it to PNG"),
        (encoded(photo((99, 99, 99), 0), "PDF"), "PDF files are not read"),
        (tiff(noise(3).astype("u1"), tags={SUBFILE_TYPE: [1], SUBDIRECTORIES: [8]}), "camera RAW files"),
        (tiff(noise(3).astype("f4"), tags={PHOTOMETRIC: [1]}), "it has 3 bands"),
        (tiff(noise(1).astype("f4")), "from 0 to 255, not from 0 to 1; give the values of black and white"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(decode, content, cause):
    assert cause in decode(content)


@pytest.mark.parametrize(
    "layout", [{}, {"order": ">"}, {"planar": True}, {"tile": 16}, {"tile": 16, "planar": True}]
)
@pytest.mark.parametrize("dtype", ["u2", "i2", "u4", "i4", "f2", "f4", "f8"])
def test_a_range_applies_to_a_tiff_of_any_type_and_layout(decode, dtype, layout):
    values = noise(3, 2000, 0 if dtype[0] == "u" else -2000)
    low = 100 if dtype[0] == "u" else -1000
    ours = decode(tiff(values.astype(dtype), **layout), f"range={low},1500")
    np.testing.assert_array_equal(ours, levels(values, low, 1500))


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "tiff_adobe_deflate"])
def test_floats_run_from_0_to_1_and_nan_is_black(decode, compression):
    values = (noise(1, 1050, -50)[..., 0] / 1000).astype(np.float32)
    expected = levels(values, 0, 1)
    values[5, 5], expected[5, 5] = np.nan, 0
    content = encoded(Image.fromarray(values), "TIFF", compression=compression)
    np.testing.assert_array_equal(decode(content), expected)


def test_what_a_tiffs_tags_say_of_its_samples(decode):
    values = noise(1, 4095).astype("u2")
    grey, equal = values[..., 0], np.testing.assert_array_equal
    as_sixteen_bits = levels(grey >> 8, 0, 255)
    declared = tiff(values, tags={MAX_SAMPLE_VALUE: [4095]})
    equal(decode(declared), levels(grey, 0, 4095))
    equal(decode(declared, "legacy"), as_sixteen_bits)
    equal(decode(declared, "range=0,8191"), levels(grey, 0, 8191))
    for statistic_or_untrue in (5000, 1023):
        equal(decode(tiff(values, tags={MAX_SAMPLE_VALUE: [statistic_or_untrue]})), as_sixteen_bits)
    equal(decode(tiff(values, tags={PHOTOMETRIC: [0]}), "range=0,4095"), levels(grey, 4095, 0))
    signed = noise(1, 32767, -32768).astype("i2")
    equal(decode(tiff(signed)), levels(signed[..., 0], -32768, 32767))

    def twelve_bits_each(block):
        bits = block >> np.arange(11, -1, -1) & 1
        return np.packbits(bits.reshape(len(block), -1), axis=1).tobytes()

    equal(decode(tiff(values, tags={BITS: [12]}, pack=twelve_bits_each)), levels(grey, 0, 4095))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_range_comes_before_the_cut_to_8_bits_and_spares_alpha(decode, channels):
    values = noise(channels, 1023)
    colours = 3 if channels > 2 else 1
    expected = Image.fromarray(levels(values[..., :colours].squeeze(), 0, 1023))
    if channels > colours:
        alpha = noise(1)[..., 0]
        values[..., -1] = alpha * 257
        expected.putalpha(Image.fromarray(alpha.astype(np.uint8)))
    extras = {EXTRA_SAMPLES: [2]} if channels > colours else {}
    for content in (png16(values), tiff(values.astype("u2"), tags=extras)):
        np.testing.assert_array_equal(decode(content, "range=0,1023"), on_white(expected))


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM", "JPEG"])
def test_a_range_leaves_8_bit_files_alone(decode, format):
    content = encoded(photo((99, 99, 99), 0), format)
    np.testing.assert_array_equal(decode(content, "range=0,4095"), opened(content))


def bmp_with_alpha(rgba):
    header = struct.pack(
        "<IiiHHI20x4I", 108, rgba.width, -rgba.height, 1, 32, 3, *(255 << 8 * c for c in range(4))
    )
    return b"BM" + struct.pack("<8xI", 122) + header.ljust(108, b"\0") + rgba.tobytes()


def transparent_files():
    rgba = Image.fromarray(noise(4).astype(np.uint8))
    few = Image.fromarray((noise(3, 1) * 200).astype(np.uint8))
    return {
        "PNG": encoded(rgba, "PNG"),
        "grey PNG": encoded(rgba.convert("LA"), "PNG"),
        "palette PNG": encoded(rgba.quantize(16), "PNG"),
        "PNG with a clear colour": encoded(few, "PNG", transparency=(0, 0, 0)),
        "PNG with a clear grey": encoded(few.convert("L"), "PNG", transparency=0),
        "WebP": encoded(rgba, "WEBP"),
        "lossless WebP": encoded(rgba, "WEBP", lossless=True),
        "animated WebP": encoded(rgba, "WEBP", save_all=True, append_images=[rgba.rotate(180)]),
        "GIF": encoded(few.quantize(8), "GIF", transparency=3),
        "TIFF": encoded(rgba, "TIFF", compression="tiff_lzw"),
        "grey TIFF": encoded(rgba.convert("LA"), "TIFF"),
        "palette TIFF": encoded(rgba.convert("PA"), "TIFF"),
        "BMP": bmp_with_alpha(rgba),
    }


@pytest.mark.parametrize("name", transparent_files())
def test_a_transparent_image_goes_on_white_but_not_for_an_old_model(decode, name):
    content = transparent_files()[name]
    image = opened(content).convert("RGBA")
    assert image.getextrema()[3][0] < 255
    np.testing.assert_array_equal(decode(content), on_white(image))
    np.testing.assert_array_equal(decode(content, "legacy"), np.array(image)[..., :3])


def test_a_fourth_channel_that_is_premultiplied_or_no_alpha(decode):
    values = noise(4)
    colours, alpha = values[..., :3], values[..., 3:]
    assert "it has 4 bands" in decode(tiff(values.astype("u1"), tags={EXTRA_SAMPLES: [0]}))
    assert "it has 5 bands" in decode(
        tiff(np.dstack([values, alpha]).astype("u1"), tags={EXTRA_SAMPLES: [2, 0]})
    )
    unused = Image.fromarray(np.dstack([colours, 0 * alpha]).astype("u1"))
    np.testing.assert_array_equal(decode(bmp_with_alpha(unused)), colours)
    multiplied = np.dstack([colours * alpha // 255, alpha]).astype("u1")
    expected = colours * alpha // 255 + 255 - alpha
    np.testing.assert_array_equal(decode(tiff(multiplied, tags={EXTRA_SAMPLES: [1]})), expected)


@pytest.mark.parametrize(
    "name",
    ["ppm", "png_transparent_ink", "tiff_12_bits_in_16", "tiff_float", "png_12_bits_in_16", "jpeg_2000"],
)
def test_the_shared_image_cases(decode, shared_data, name):
    folder = shared_data(f"cases/{name}")
    case = json.loads((folder / "expected.json").read_text())
    ours = decode(
        (folder / case["image"]).read_bytes(), "range=0,4095" if name == "png_12_bits_in_16" else "decode"
    )
    if name == "jpeg_2000":
        assert "JPEG 2000 files are not read; convert" in ours
    else:
        twin = np.array(Image.open(folder / case["twin"]).convert("RGB"), int)
        assert np.abs(ours - twin).mean() <= case["tolerance"]


@pytest.mark.parametrize("name", ["folders_ppm", "folders_some_pgm"])
def test_the_shared_folders_of_netpbm(resnet, shared_data, name):
    folder = shared_data(f"cases/{name}")
    case = json.loads((folder / "expected.json").read_text())
    found = result(resnet("check", "--json", *case["args"], cwd=folder))
    assert (found["train"] + found["validation"], found["classes"]) == (case["train"], case["classes"])


def thumbnails(report):
    return [
        base64.b64decode(text) for text in re.findall(r"image/jpeg;base64,([\w+/=]+)", report.read_text())
    ]


@pytest.mark.parametrize(
    ("encode", "flags"), [(as_ink, []), (as_twelve_bits, ["--pixel_range", 4095]), (as_twelve_bits, [])]
)
def test_every_command_sees_such_images_as_their_opaque_8_bit_twins(
    resnet, weights, serve, tmp_path, encode, flags
):
    def outcomes(root, encode, flags):
        data, run = stripe_folders(root / "data", encode), ["--model_dir", root / "run"]
        # A class's training files are ordered by their bytes, which must make no difference here.
        for path in data.glob("train/*/*"):
            path.write_bytes(path.with_stem("0").read_bytes())
        first = resnet("train", "--data_dir", data, *run, *SHORT, *flags, "--max_train_steps", 3)
        assert "Warning" not in first.stderr
        resnet("train", *run, "--export_dir", root / "export", "--format", "safetensors")
        second = ["--model_dir", root / "second", "--pretrained", root / "run"]
        resnet("train", "--data_dir", data, *second, "--train_steps", 2)
        resnet("convert", "--data_dir", data, "--output_dir", root / "shards", *flags)
        # The same image under both labels makes sure of a mistake for the report to show.
        file = data / "val/down/100.png"
        for name in ("across", "down"):
            write(root / "other/val" / name / "0.png", file.read_bytes())
        shutil.copytree(data / "train", root / "other/train")
        scored = resnet(
            "eval", "--json", *run, "--data_dir", root / "other", "--report", root / "report.html"
        )
        assert thumbnails(root / "report.html")
        return {
            "train": weights(root / "run"),
            "second stage": weights(root / "second"),
            "eval": result(scored)["loss"],
            "report": thumbnails(root / "report.html"),
            "shards": result(resnet("eval", "--json", *run, "--data_dir", root / "shards"))["loss"],
            "predict": probabilities_by_class(resnet("predict", "--json", *run, file).stdout).tolist(),
            "serve": serve(base=root / "export").predict({"instances": [b64(file.read_bytes())]}),
        }

    assert outcomes(tmp_path / "a", encode, flags) == outcomes(tmp_path / "b", as_opaque, [])


def test_a_model_of_version_1_drops_alpha_also_when_resumed_but_not_as_a_start(resnet, tmp_path):
    black = write(tmp_path / "black.png", as_opaque(np.zeros((12, 12), np.uint8)))
    white = write(tmp_path / "white.png", as_opaque(np.full((12, 12), 255, np.uint8)))
    clear = write(tmp_path / "clear.png", as_ink(np.full((12, 12), 255, np.uint8)))

    def sees_clear_as(model):
        done = resnet("predict", "--json", "--model_dir", model, clear, black, white)
        ours, *others = probabilities_by_class(done.stdout).tolist()
        assert others[0] != others[1]
        return ["black", "white"][others.index(ours)]

    data = ["--data_dir", idx_folder(tmp_path / "data")]
    resumed = shutil.copytree(VERSION_1 / "stopped", tmp_path / "resumed")
    resnet("train", *data, "--model_dir", resumed)
    resnet("train", *data, "--model_dir", tmp_path / "new", "--pretrained", resumed, "--train_steps", 1)
    models = [VERSION_1 / "export", resumed, tmp_path / "new"]
    assert [sees_clear_as(model) for model in models] == ["black", "black", "white"]


def test_a_range_is_checked_and_changes_only_when_asked(resnet, tmp_path):
    data = ["--data_dir", stripe_folders(tmp_path / "data", as_twelve_bits)]
    run, shards = ["--model_dir", tmp_path / "run"], ["--output_dir", tmp_path / "shards"]
    for wrong in ("0", "9,3", "1,2,3"):
        assert "--pixel_range takes" in resnet("check", *data, "--pixel_range", wrong, status=2).stderr
    resnet("train", *data, *run, *SHORT, "--pixel_range", "-5,4095")
    assert "was -5,4095 and is now 255" in resnet("train", *run, "--pixel_range", 255, status=1).stderr
    losses = [
        result(resnet("eval", "--json", *run, *flags))["loss"] for flags in ([], ["--pixel_range", 255])
    ]
    assert losses[0] != losses[1]
    resnet("convert", *data, *shards, "--pixel_range", 4095)
    assert "with other flags" in resnet("convert", *data, *shards, "--pixel_range", 1023, status=1).stderr


def survey(resnet, *flags):
    problems = result(resnet("check", "--json", *flags, status=None))["problems"]
    return {p["kind"]: p["message"] for p in problems if p["kind"] in ("pixel_range", "flat")}


@pytest.mark.parametrize(
    ("encode", "kind", "words"),
    [
        (lambda p: as_opaque(p // 16), "pixel_range", "only the levels 0 to 15"),
        (lambda p: encoded(Image.fromarray(np.dstack([p | 255, p])), "PNG"), "flat", "one flat colour"),
    ],
)
def test_check_and_train_warn(resnet, tmp_path, encode, kind, words):
    data = ["--data_dir", stripe_folders(tmp_path / "data", encode)]
    found = survey(resnet, *data)
    assert list(found) == [kind] and words in found[kind]
    run = ["--model_dir", tmp_path / "run", *TINY, "--image_size", 16, "--train_steps", 1]
    assert words in resnet("train", *data, *run).stderr


def recorded_range(run):
    with safe_open(max(run.glob("model-*")), "np") as checkpoint:
        return json.loads(checkpoint.metadata()["preprocessing"]).get("pixel_range")


def scaled(white, dtype="u2", black=0):
    return lambda pattern: tiff((black + pattern[..., None] / 255 * (white - black)).astype(dtype))


def as_twelve_bit_pgm(pattern):
    return b"P5 16 16 4095\n" + (pattern.astype(int) * 3).astype(">u2").tobytes()


@pytest.mark.parametrize(
    ("encode", "white"),
    [
        (as_twelve_bits, 4095),
        (scaled(255), 255),
        (scaled(1023), 1023),
        (scaled(2000), 4095),
        (scaled(16383), 16383),
        (scaled(4095, "i2"), 4095),
        (scaled(65535, "i4"), 65535),
        (scaled(255, "f4"), 255),
        (scaled(65535), None),
        (scaled(1, "f4"), None),
        (as_twelve_bit_pgm, None),  # dim, but it names its white
    ],
)
def test_a_run_adopts_and_records_the_range_that_its_images_fill(resnet, tmp_path, encode, white):
    data = ["--data_dir", stripe_folders(tmp_path / "data", encode)]
    assert "No problems" in resnet("check", *data).stdout
    assert "Warning" not in resnet("train", *data, "--model_dir", tmp_path / "run", *SHORT).stderr
    assert recorded_range(tmp_path / "run") == (white and [0, white])


def of_two_depths(pattern):
    return scaled(4095 if pattern[0].min() > 150 else 65535)(pattern)


@pytest.mark.parametrize(
    ("encode", "advice"),
    [
        (scaled(30255, black=30000), "30000,30255"),
        (scaled(3000, "i2", black=-1000), "-1000,3000"),
        (scaled(2, "f4", black=-2), "-2,2"),
        (scaled(0.01, "f4"), "0,0.01"),
        (of_two_depths, "0,65535"),
    ],
)
def test_a_range_that_only_the_user_can_tell_stops_every_command(resnet, tmp_path, encode, advice):
    data = ["--data_dir", stripe_folders(tmp_path / "data", encode)]
    train = ["train", *data, "--model_dir", tmp_path / "run", *SHORT]
    assert f"--pixel_range {advice}" in resnet("check", *data, status=1).stdout
    for command in (train, ["convert", *data, "--output_dir", tmp_path / "shards"]):
        assert f"--pixel_range {advice}" in resnet(*command, status=1).stderr
    assert "Warning" not in resnet(*train, f"--pixel_range={advice}").stderr


def test_a_model_of_shards_takes_the_range_that_they_were_made_with(resnet, tmp_path):
    data = stripe_folders(tmp_path / "data", as_twelve_bits)
    resnet("convert", "--data_dir", data, "--output_dir", tmp_path / "shards")
    done = resnet("train", "--data_dir", tmp_path / "shards", "--model_dir", tmp_path / "run", *SHORT)
    assert recorded_range(tmp_path / "run") == [0, 4095] and "Warning" not in done.stderr


def test_a_run_keeps_its_range_and_hands_it_on_only_to_images_that_it_suits(resnet, tmp_path):
    def data(white):
        return ["--data_dir", stripe_folders(tmp_path / str(white), scaled(white))]

    for first, kept in ((4095, [0, 4095]), (65535, None)):
        run = tmp_path / f"run{first}"
        resnet("train", *data(first), "--model_dir", run, *SHORT, "--max_train_steps", 3)
        resnet("train", *data(1023), "--model_dir", run, "--allow_changes")
        assert recorded_range(run) == kept
    second = ["--pretrained", tmp_path / "run4095", "--model_dir", tmp_path / "second", "--train_steps", 1]
    assert "range is 0 to 4095; give" in resnet("train", *data(65535), *second, status=1).stderr
    resnet("train", *data(1000), *second)
    assert recorded_range(tmp_path / "second") == [0, 4095]


def test_a_range_that_does_not_suit_or_has_no_effect_gets_a_warning(resnet, tmp_path):
    deep = stripe_folders(tmp_path / "deep", as_twelve_bits)
    assert "run from 0 to 4095" in survey(resnet, "--data_dir", deep, "--pixel_range", 65535)["pixel_range"]
    plain = stripe_folders(tmp_path / "plain", as_opaque)
    assert "has no effect" in survey(resnet, "--data_dir", plain, "--pixel_range", 4095)["pixel_range"]


def test_usual_photos_get_no_warning(resnet, shared_data):
    assert survey(resnet, "--data_dir", shared_data("flowers")) == {}
