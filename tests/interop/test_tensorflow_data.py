"""Records and preprocessing, against TensorFlow's own operators."""

import numpy as np
import pytest
from PIL import Image
from support.data import COLOURS, TINY, encoded, photo, result, split_folders, write


@pytest.fixture(scope="module")
def tf(require):
    return require("tensorflow")


def tpu_view(tf, jpeg):
    height, width, _ = tf.image.extract_jpeg_shape(jpeg)
    side = tf.cast(224 / 256 * tf.cast(tf.minimum(height, width), tf.float32), tf.int32)
    window = [(height - side + 1) // 2, (width - side + 1) // 2, side, side]
    return tf.compat.v1.image.resize_bicubic([tf.image.decode_and_crop_jpeg(jpeg, window, 3)], [224, 224])[0]


def official_view(tf, jpeg):
    image = tf.image.decode_jpeg(jpeg, 3)
    sides = tf.cast(tf.shape(image)[:2], tf.float32)
    sides = tf.cast(sides * (256 / tf.reduce_min(sides)), tf.int32)
    top, left = (sides - 224) // 2
    return tf.compat.v1.image.resize_bilinear([image], sides)[0, top : top + 224, left : left + 224]


@pytest.mark.parametrize(("recipe", "view"), [("tpu", tpu_view), ("official", official_view)])
def test_evaluation_preprocessing(tf, our_pixels, shared_data, tmp_path, recipe, view):
    files = sorted(shared_data("flowers/validation").glob("*/*"))[::20]
    for index, size in enumerate([(500, 375), (41, 90), (1201, 903)]):
        image = Image.open(files[index]).resize(size)
        files.append(write(tmp_path / f"{index}.jpg", encoded(image.convert("L") if index == 1 else image)))
    pixels = our_pixels(recipe, files, 224)[0]
    for path in files:
        np.testing.assert_allclose(pixels[path], view(tf, path.read_bytes()), atol=1e-3, err_msg=str(path))


def test_it_parses_converted_shards_with_the_original_schema(tf, resnet, our_pixels, tmp_path):
    data = split_folders(tmp_path / "data")
    turned = Image.Exif()
    turned[0x112] = 6
    red = photo(COLOURS["red"], 0)
    write(data / "train/red/a.png", encoded(red, "PNG"))
    write(data / "train/red/cmyk.jpg", encoded(red.convert("CMYK")))
    write(data / "train/red/turned.jpg", encoded(red, exif=turned))
    resnet("convert", "--data_dir", data, "--output_dir", tmp_path / "shards", "--train_shards", 2)
    expected = our_pixels("decode", list(data.glob("train/*/*")))[0]

    numbers, texts = ["height", "width", "channels", "class/label"], ["colorspace", "format", "class/synset"]
    schema = {f"image/{key}": tf.io.FixedLenFeature([], tf.int64) for key in numbers}
    schema |= {
        f"image/{key}": tf.io.FixedLenFeature([], tf.string) for key in [*texts, "filename", "encoded"]
    }
    labels = []
    for record in tf.data.TFRecordDataset(sorted(map(str, tmp_path.glob("shards/train-*")))):
        example = {
            key[6:]: value.numpy() for key, value in tf.io.parse_single_example(record, schema).items()
        }
        name = example["class/synset"].decode()
        source = expected.pop(data / "train" / name / example["filename"].decode())
        image = tf.image.decode_jpeg(example["encoded"], 3, dct_method="INTEGER_ACCURATE").numpy()
        assert image.shape == source.shape == (example["height"], example["width"], example["channels"])
        assert np.abs(image.astype(int) - source).max() <= 4  # the rounding of a JPEG at quality 100
        assert (example["class/label"], example["format"]) == (list(COLOURS).index(name) + 1, b"JPEG")
        labels.append(example["class/label"])
    assert not expected
    assert labels != sorted(labels)


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
def test_its_compressed_records_train_and_their_boxes_steer_the_official_crop(
    tf, resnet, weights, tmp_path, compression
):
    def trained(name, box):
        (tmp_path / name).mkdir()
        for split, first in (("train", 0), ("validation", 12)):
            with tf.io.TFRecordWriter(f"{tmp_path}/{name}/{split}-00000-of-00001", compression) as writer:
                for index in range(first, first + 12):
                    example = tf.train.Example()
                    features = example.features.feature
                    features["image/encoded"].bytes_list.value.append(
                        encoded(photo([*COLOURS.values()][index % 3], index))
                    )
                    features["image/class/label"].int64_list.value.append(index % 3 + 1)
                    for edge, value in zip(["ymin", "xmin", "ymax", "xmax"], box, strict=False):
                        features[f"image/object/bbox/{edge}"].float_list.value.append(value)
                    writer.write(example.SerializeToString())
        flags = [
            "--data_dir",
            tmp_path / name,
            "--model_dir",
            tmp_path / f"{name} run",
            "--recipe",
            "official",
        ]
        done = resnet("train", "--json", *flags, "--train_steps", 4, *TINY)
        assert "count from 1" in done.stderr and result(done)["examples"] == 12
        return weights(tmp_path / f"{name} run")

    assert trained("none", []) == trained("whole", [0, 0, 1, 1]) != trained("corner", [0, 0, 0.2, 0.2])
