"""The SavedModel reads a file as our own decoder does, or refuses it."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from support.data import TINY, encoded, result, write
from support.pictures import as_opaque, stripe_folders

SCENE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)).resize((35, 25))
JPEG, PNG = encoded(SCENE), encoded(SCENE, "PNG")
SHORT, LONG = 3, 4


class Reader:
    """Gives the pixels that a SavedModel's network gets for each file."""

    def __init__(self, tf, folder):
        self.tf, self.folder = tf, folder
        self.session = tf.compat.v1.Session(graph=tf.Graph())
        with self.session.graph.as_default():
            tf.compat.v1.saved_model.load(self.session, ["serve"], folder)

    def __call__(self, contents):
        return self.session.run("images:0", {"image_bytes:0": list(contents)})


@pytest.fixture(scope="module", params=["colour", "grey"])
def read(request, resnet, require, tmp_path_factory):
    root = tmp_path_factory.mktemp(request.param)
    encode = (
        as_opaque if request.param == "colour" else lambda stripes: encoded(Image.fromarray(stripes), "PNG")
    )
    flags = [
        "--data_dir",
        stripe_folders(root / "data", encode),
        "--resize_mode",
        "squash",
        "--train_steps",
        1,
    ]
    done = resnet(
        "train", "--json", "--model_dir", root / "run", "--export_dir", root / "export", *flags, *TINY
    )
    reader = Reader(require("tensorflow"), result(done)["export_path"])
    yield reader
    reader.session.close()


@pytest.fixture
def check(read, our_pixels, tmp_path):
    def compare(contents, levels=0):
        """Each file must come to the same as a plain PNG of what we decode. Returns those pixels."""
        files = [write(tmp_path / name, content) for name, content in contents.items()]
        ours, refusals = our_pixels("decode", files)
        assert not refusals
        expected = read(encoded(Image.fromarray(ours[file]), "PNG") for file in files)
        gaps = np.abs(read(contents.values()) - expected).max((1, 2, 3))
        assert {name: gap for name, gap in zip(contents, gaps, strict=True) if gap > levels} == {}
        return expected

    return compare


def exif(orientation, order="<", kind=SHORT, magic=42, directory=16, count=3):
    """The orientation is the second of three entries, in a directory that does not follow the header."""
    value = struct.pack(order + ("Hxx" if kind == SHORT else "I"), orientation)
    entries = [struct.pack(f"{order}HHI", tag, kind, 1) + value for tag in (0x100, 0x112, 0x128)]
    entries[0] = entries[0][:8] + bytes(4)
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", magic, directory)
    return header + bytes(8) + struct.pack(f"{order}H", count) + b"".join(entries) + bytes(4)


def segment(marker, content):
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def app1(block):
    return segment(0xE1, b"Exif\0\0" + block)


def jpeg_with(*segments):
    return JPEG[:2] + b"".join(segments) + JPEG[2:]


def png_with(block, before=b"IDAT", name=b"eXIf"):
    at = PNG.index(before) - 4
    chunk = struct.pack(">I", len(block)) + name + block + struct.pack(">I", zlib.crc32(name + block))
    return PNG[:at] + chunk + PNG[at:]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", [SHORT, LONG])
def test_each_orientation(check, order, kind):
    blocks = {str(orientation): exif(orientation, order, kind) for orientation in range(1, 9)}
    for wrap in (lambda block: jpeg_with(app1(block)), png_with, lambda block: png_with(block, b"IEND")):
        pixels = check({name: wrap(block) for name, block in blocks.items()})
        assert len(np.unique(pixels, axis=0)) == 8


def test_tensorflow_2s_loader_turns_a_photo_too(read):
    classify = read.tf.saved_model.load(read.folder).signatures["serving_default"]
    upright = Image.open(io.BytesIO(JPEG)).transpose(Image.Transpose.ROTATE_270)
    contents = [jpeg_with(app1(exif(6))), encoded(upright, "PNG"), JPEG]
    turned, expected, unturned = classify(image_bytes=read.tf.constant(contents))["probabilities"].numpy()
    assert np.abs(turned - expected).max() < 1e-6 < np.abs(turned - unturned).max()


def test_exif_is_found_where_our_decoder_finds_it(check):
    turn, other = app1(exif(6)), app1(exif(3))
    pixels = check(
        {
            "after XMP": jpeg_with(segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0"), turn),
            "after a thumbnail's": jpeg_with(segment(0xE2, jpeg_with(other)), turn),
            "after a large segment": jpeg_with(segment(0xE2, bytes(65533)), turn),
            "after padding": jpeg_with(b"\xff\xff\xff", turn),
            "after stray bytes": jpeg_with(segment(0xFE, b"note"), b"\x01\xff\x00\xff\xd0", turn),
            "after the tables": JPEG.replace(b"\xff\xda", turn + b"\xff\xda", 1),
            "first of two": jpeg_with(turn, other),
        }
    )
    assert len(np.unique(pixels, axis=0)) == 1 and (pixels[0] != check({"plain": JPEG})[0]).any()
    check({"after the pixels": JPEG + turn, "in a text": png_with(b"eXIf\0" + exif(6), name=b"tEXt")})
    check({"with a prefix": png_with(b"Exif\0\0" + exif(6))})


def test_damaged_exif(check):
    blocks = [exif(0), exif(9), exif(6, magic=43), exif(6, directory=2**32 - 1), exif(6, count=0)]
    blocks += [exif(6, count=65535), exif(2**32 - 1, kind=LONG)]
    blocks += [exif(6, order)[:length] for order in "<>" for length in range(44)]
    random = np.random.default_rng(0)
    for _ in range(100):
        block = bytearray(exif(random.integers(1, 9), random.choice(["<", ">"])))
        block[random.integers(len(block))] = random.integers(256)
        blocks.append(bytes(block))
    check({f"{number}.jpg": jpeg_with(app1(block)) for number, block in enumerate(blocks)})
    check({f"{number}.png": png_with(block) for number, block in enumerate(blocks)})
    check({"no padding": jpeg_with(segment(0xE1, b"Exif" + exif(6))), "empty": jpeg_with(segment(0xE1, b""))})


def test_sample_files(check, shared_data):
    portraits = shared_data("images/exif-orientation").glob("*.jpg")
    sound_pngs = shared_data("images/pngsuite").glob("[!x]*.png")
    subsampled = shared_data("images/jpegsuite/baseline").glob("*x8_ycbcr*.jpg")
    check({path.name: path.read_bytes() for path in [*portraits, *sound_pngs, *subsampled]})
    check({"gif": encoded(SCENE, "GIF")})


def test_cmyk_with_and_without_adobes_segment(check):
    inks = np.dstack([SCENE, np.array(SCENE.convert("L")) // 2])
    marked = encoded(Image.frombytes("CMYK", SCENE.size, inks.tobytes()))
    at = marked.index(b"\xff\xee\x00\x0eAdobe")
    # TensorFlow rounds the product of two inks down.
    check({"marked": marked, "unmarked": marked[:at] + marked[at + 16 :]}, levels=1)


def test_what_tensorflow_would_misread_is_refused(read):
    gif = encoded(SCENE, "GIF")
    classify = read.tf.saved_model.load(read.folder).signatures["serving_default"]
    for content in (
        encoded(SCENE.quantize(8), "GIF", transparency=1),
        gif[:6] + struct.pack("<HH", 70, 50) + gif[10:],
        encoded(SCENE, "WEBP", exif=exif(6)),
        encoded(SCENE, "TIFF"),
        b"",
    ):
        with pytest.raises(read.tf.errors.InvalidArgumentError, match="save the image as PNG"):
            read([JPEG, content])
        with pytest.raises(read.tf.errors.InvalidArgumentError, match="save the image as PNG"):
            classify(image_bytes=read.tf.constant([JPEG, content]))
