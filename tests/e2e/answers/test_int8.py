"""export --int8, and the commands that run its result. tests/interop has other runtimes run it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from support.data import COLOURS, TINY, class_folders, encoded, photo, result, write
from support.decisions import SHORT, json_lines, leaves
from support.serving import b64
from support.torch_weights import probabilities_by_class


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """90 of them, without labels."""
    root = tmp_path_factory.mktemp("photos")
    for path in class_folders(tmp_path_factory.mktemp("classes"), 30, first=200).glob("*/*"):
        shutil.copy(path, root / f"{path.parent.name}-{path.name}")
    return root


@pytest.fixture(scope="module")
def int8(resnet, exported, photos, tmp_path_factory):
    """What the export printed."""
    folders = ["--model_dir", exported / "run", "--export_dir", tmp_path_factory.mktemp("int8")]
    return result(resnet("export", "--json", "--int8", "--data_dir", photos, *folders))


@pytest.fixture
def export(resnet, exported, tmp_path):
    def run(*flags, model=exported / "run", **options):
        return resnet(
            "export", "--int8", "--model_dir", model, "--export_dir", tmp_path / "export", *flags, **options
        )

    return run


def probabilities(resnet, model, *arguments):
    return probabilities_by_class(resnet("predict", "--json", "--model_dir", model, *arguments).stdout)


def test_it_answers_nearly_as_the_float_model_does(resnet, exported, int8, photos):
    assert (int8["int8_agreement"], int8["checked_images"], int8["float_layers"]) == (1, 40, [])
    tensors = load_file(Path(int8["path"]) / "model.safetensors")
    kernels = [value for name, value in tensors.items() if name.endswith("kernel") and value.ndim == 4]
    assert [kernel.dtype for kernel in kernels] == [np.uint8] * int8["int8_layers"]
    gap = np.abs(
        probabilities(resnet, int8["path"], photos) - probabilities(resnet, exported / "run", photos)
    )
    assert 0 < gap.max() < 0.02


def test_every_command_runs_it(resnet, exported, int8, photos, serve, tmp_path):
    model = ["--json", "--model_dir", int8["path"]]
    assert result(resnet("info", *model))["model"].endswith("in int8")
    scored = ["--data_dir", exported / "data"]
    assert (
        result(resnet("eval", *model, *scored))["top1"]
        == result(resnet("eval", "--json", "--model_dir", exported / "run"))["top1"]
    )
    profile = result(resnet("bench", *model, "--steps", 2, "--profile"))["profile"]
    assert "int8 conv 3x3" in str(profile)
    files = sorted(photos.iterdir())[::20]
    assert len(json_lines(resnet("predict", *model, "--heatmaps", tmp_path / "maps", *files))) == len(files)
    assert len(list((tmp_path / "maps").iterdir())) == len(files)
    served = serve(base=Path(int8["path"]).parent).predict(
        {"inputs": [b64(file.read_bytes()) for file in files]}
    )[1]
    np.testing.assert_allclose(
        served["outputs"]["probabilities"], probabilities(resnet, int8["path"], *files), atol=1e-6
    )


def test_other_devices_agree(resnet, int8, photos, xla):
    ours = probabilities(resnet, int8["path"], photos)
    np.testing.assert_allclose(probabilities(resnet, int8["path"], "--device", xla, photos), ours, atol=0.01)


def test_a_run_is_calibrated_on_its_own_data_and_judged_on_validation_images(resnet, export, tmp_path):
    class_folders(tmp_path / "data/train", 8)
    class_folders(tmp_path / "data/val", 25, first=100)
    resnet(
        "train", "--data_dir", tmp_path / "data", "--model_dir", tmp_path / "run", "--train_steps", 30, *TINY
    )
    done = export(model=tmp_path / "run")
    assert "on 24 images" in done.stderr and "of 50 other images" in done.stderr


def test_damaged_images_are_named_and_passed_over(export, photos, tmp_path):
    copy = shutil.copytree(photos, tmp_path / "photos")
    write(copy / "cut.jpg", next(photos.iterdir()).read_bytes()[:100])
    done = export("--data_dir", copy)
    assert "cut.jpg" in done.stderr and "of 40 other images" in done.stderr


def test_poor_agreement_is_refused(resnet, export, tmp_path):
    """The images differ by one level in one pixel, and a threshold runs through the middle of them."""
    random = np.random.default_rng(0)
    scene = random.integers(0, 255, (16, 16, 3), np.uint8)
    for number in range(200):
        pixels = scene.copy()
        pixels.flat[number * 3] += 1
        folder = tmp_path / "data" / ("train" if number < 60 else "val") / "ab"[number % 2]
        write(folder / f"{number}.png", encoded(Image.fromarray(pixels), "PNG"))
    run = ["--model_dir", tmp_path / "run"]
    resnet("train", *run, "--data_dir", tmp_path / "data", "--train_steps", 30, *TINY, "--random_flip")
    resnet("calibrate", *run, "--recall", "a=0.5")
    assert "an export needs 95%" in export(model=tmp_path / "run", status=1).stderr
    assert not list(tmp_path.glob("export/*"))


def test_copies_and_blank_images_do_not_count(export, photos, tmp_path):
    originals = sorted(photos.iterdir())[::30]
    for number in range(90):
        write(tmp_path / f"black/{number}.png", encoded(Image.new("RGB", (30 + number, 30)), "PNG"))
        colour = np.add(list(COLOURS.values())[number % 3], number // 3)
        write(tmp_path / f"plain/{number}.png", encoded(Image.new("RGB", (24, 20), tuple(colour)), "PNG"))
        write(tmp_path / f"copies/{number}.jpg", originals[number % 3].read_bytes() + bytes(number))
    for folder, count in {"black": 0, "plain": 0, "copies": 3}.items():
        assert f"has {count} usable images" in export("--data_dir", tmp_path / folder, status=1).stderr
    assert not list(tmp_path.glob("export/*"))
    shutil.copytree(photos, tmp_path / "copies/others")
    assert "of 40 other images" in export("--data_dir", tmp_path / "copies").stderr


def test_a_sample_must_reach_the_models_classes(export, tmp_path):
    random = np.random.default_rng(0)
    for number in range(60):
        write(
            tmp_path / f"dark/{number}.png",
            encoded(Image.fromarray(random.integers(0, 4, (20, 24, 3), np.uint8)), "PNG"),
        )
        write(tmp_path / f"blue/{number}.jpg", encoded(photo(COLOURS["blue"], number)))
    for folder in ("dark", "blue"):
        assert "needs 2 of the 3" in export("--data_dir", tmp_path / folder, status=1).stderr
    for number in range(2):
        assert "'green'" in export("--data_dir", tmp_path / "blue", status=1).stderr
        write(tmp_path / f"blue/green{number}.jpg", encoded(photo(COLOURS["green"], number)))
    assert not list(tmp_path.glob("export/*"))
    export("--data_dir", tmp_path / "blue")


def test_a_rare_class_of_labelled_data_is_in_the_sample(resnet, export, tmp_path):
    common, rare = ({name: COLOURS[name]} for name in ("green", "red"))
    class_folders(tmp_path / "data", 20, colours=common | rare)
    resnet("train", "--data_dir", tmp_path / "data", "--model_dir", tmp_path / "run", *SHORT)
    class_folders(tmp_path / "many", 4000, colours=common)
    class_folders(tmp_path / "many", 2, colours=rare)
    assert "on 128 images" in export("--data_dir", tmp_path / "many", model=tmp_path / "run").stderr


def test_with_several_labels_each_must_come_and_go(resnet, export, tmp_path):
    rows = leaves(tmp_path / "data", spread=0)
    resnet(
        "train", "--data_dir", tmp_path / "data", "--task=multilabel", "--model_dir", tmp_path / "run", *SHORT
    )
    for number in range(60):
        write(tmp_path / f"all three/{number}.jpg", encoded(photo((180, 180, 180), number)))
    assert (
        "reach too few"
        in export("--data_dir", tmp_path / "all three", model=tmp_path / "run", status=1).stderr
    )
    assert f"on {sum(split == 'train' for *_, split in rows)} images" in export(model=tmp_path / "run").stderr


def test_an_archive_is_unpacked_in_the_cache_dir(export, photos, tmp_path):
    archive = shutil.make_archive(tmp_path / "photos", "zip", photos)
    export(
        "--data_dir",
        archive,
        "--cache_dir",
        tmp_path / "cache",
        env={"RESNET_CACHE_DIR": str(tmp_path / "usual")},
    )
    assert len(list(tmp_path.glob("cache/**/*.jpg"))) == 90 and not (tmp_path / "usual").exists()


def test_what_cannot_be_done_is_refused_with_the_way_out(resnet, exported, export, int8, photos, tmp_path):
    assert "needs at least 60" in export(status=1).stderr
    assert "no such folder" in export("--data_dir", tmp_path / "absent", status=1).stderr
    assert "--int8 needs --data_dir" in export(model=exported / "export", status=2).stderr
    assert "in int8 already" in export("--data_dir", photos, model=int8["path"], status=1).stderr
    assert not list(tmp_path.glob("export/*"))
    start = ["--pretrained", int8["path"], "--data_dir", exported / "data", "--model_dir", tmp_path / "run"]
    assert "start from the float model" in resnet("train", *start, status=1).stderr
