"""Running out of memory, descriptors or threads, and what is left on the disk."""

import json
import resource
import shutil

import pytest
from PIL import Image
from support.containers import zip_bytes
from support.data import COLOURS, TINY, encoded, photo, result, split_folders, write
from support.processes import is_saving
from support.storage import wait_for


def limited(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF"])
def test_running_out_of_memory_is_not_blamed_on_the_image(resnet, exported, tmp_path, format):
    options = {"JPEG": {"progressive": True, "subsampling": 0}, "TIFF": {"compression": "tiff_deflate"}}
    options |= {"WEBP": {"lossless": True, "method": 0, "quality": 0}, "PNG": {"compress_level": 1}}
    large = Image.new("P" if format == "GIF" else "RGB", (6000, 6000))
    data = shutil.copytree(exported / "data", tmp_path / "data")
    write(data / f"val/blue/large.{format}", encoded(large, format, **options.get(format, {})))
    few = ["--threads", 1, "--loader_threads", 1, "--model_dir", exported / "run"]
    for command in (["eval", "--data_dir", data], ["predict", data / "val/blue"]):
        done = resnet(*command, *few, status=1, preexec_fn=limited(resource.RLIMIT_DATA, 100 << 20))
        assert "out of memory" in done.stderr.splitlines()[-1] and "skipping" not in done.stderr


def test_running_out_of_descriptors_is_not_blamed_on_the_data_or_a_checkpoint(resnet, tmp_path):
    flags = ["--data_dir", split_folders(tmp_path / "data"), "--model_dir", tmp_path / "run"]
    resnet("train", *flags, *TINY, "--train_steps", 2)
    commands = [["check", *flags[:2]], ["eval", *flags], ["train", *flags, "--train_steps", 3]]
    outcomes = set()
    for count in range(4, 9):
        for command in commands:
            fresh = ["--cache_dir", tmp_path / f"cache{count}{command[0]}"]
            done = resnet(*command, *fresh, status=None, preexec_fn=limited(resource.RLIMIT_NOFILE, count))
            assert done.returncode == 0 or "ulimit -n" in done.stderr.splitlines()[-1], done.stderr
            assert not any(word in done.stdout + done.stderr for word in ("skipping", "error:", "unreadable"))
            outcomes.add(done.returncode)
    assert outcomes == {0, 1}


def test_too_many_threads(resnet, exported):
    flags = ["predict", "--model_dir", exported / "run", exported / "data/val"]
    small = {"preexec_fn": limited(resource.RLIMIT_DATA, 400 << 20)}
    assert "far more than" in resnet(*flags, "--threads", 4096, "--loader_threads", 1, **small).stderr
    assert "cannot start 1024 threads" in resnet(*flags, "--loader_threads", 1024, status=1, **small).stderr


def test_a_killed_export_leaves_nothing_for_good(resnet, start, exported, tmp_path):
    run = ["--data_dir", exported / "data", "--model_dir", tmp_path / "run"]
    resnet("train", *run, "--resnet_size", 18, "--image_size", 32, "--batch_size", 2, "--train_steps", 1)
    flags = ["export", "--model_dir", tmp_path / "run", "--export_dir", base := tmp_path / "export"]
    process = start(*flags)
    while process.poll() is None and not any(is_saving(process, draft) for draft in base.glob("temp-*")):
        pass
    process.kill()
    process.wait()
    assert list(base.glob("temp-*")) and not list(base.rglob(".resnet-unfinished-*"))
    theirs = write(base / "temp-1700000000/saved_model.pb", b"TensorFlow's own")
    write(base / "temp-1700000000-7.lock", b"process 7, which had just published")
    resnet(*flags)
    assert list(base.glob("temp-*")) == [theirs.parent] and theirs.exists()


def test_caches_are_bounded_listed_and_cleared_but_for_what_is_in_use(resnet, start, tmp_path, monkeypatch):
    monkeypatch.setenv("RESNET_CACHE_DIR", str(cache := tmp_path / "cache"))
    others = write(cache / "venv/file", b"no cache of ours")

    def archive(number):
        images = {
            f"{name}/{seed}.jpg": encoded(photo(colour, 20 * number + seed))
            for name, colour in COLOURS.items()
            for seed in range(10)
        }
        return write(tmp_path / f"{number}.zip", zip_bytes(images))

    def unpacked(*flags):
        return next(
            row for row in result(resnet("cache", "--json", *flags))["caches"] if row["name"] == "archives"
        )

    resnet("check", "--data_dir", archive(0))
    assert "archives" in resnet("cache").stdout
    monkeypatch.setenv("RESNET_CACHE_LIMIT_GIB", json.dumps(2.5 * unpacked()["bytes"] / 2**30))
    run = ["--model_dir", tmp_path / "run", *TINY, "--train_steps", 10**6, "--mode", "train"]
    training = start("train", "--data_dir", tmp_path / "0.zip", *run)
    wait_for(lambda: list(tmp_path.glob("run/events*")))
    for number in range(1, 5):
        resnet("check", "--data_dir", archive(number))
    assert unpacked()["entries"] == 2
    assert unpacked("--clear")["entries"] == 1 and training.poll() is None
    training.kill()
    training.wait()
    assert result(resnet("cache", "--clear", "--json"))["bytes"] == 0 and others.exists()
