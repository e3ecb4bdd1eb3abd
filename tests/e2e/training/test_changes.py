"""Data and folders that change under a run."""

import shutil
import signal

import pytest
from support.containers import tar_bytes
from support.data import TINY, encoded, photo, record, split_folders, write
from support.storage import wait_for

ENDLESS = [*TINY, "--train_steps", 10**6, "--mode", "train", "--log_steps", 1]


def test_a_resume_notices_other_validation_images_but_not_other_names(resnet, tmp_path):
    data = split_folders(tmp_path / "data")
    flags = ["train", "--data_dir", data, "--model_dir", tmp_path / "run", *TINY]
    flags += ["--train_steps", 30, "--steps_per_eval", 5]
    resnet(*flags, "--max_train_steps", 5)
    (data / "val/red/100.jpg").rename(data / "val/red/z.jpg")
    resnet(*flags, "--max_train_steps", 10)
    (data / "val/red/z.jpg").rename(data / "val/blue/z.jpg")
    assert "the validation data has changed" in resnet(*flags, status=1).stderr
    assert "chosen anew" in resnet(*flags, "--max_train_steps", 15, "--allow_changes").stderr
    assert "changed" not in resnet(*flags).stderr


def grey(level):
    """Files of one size, whatever the level."""
    return encoded(photo((level,) * 3, 0), "BMP")


LAYOUTS = {
    "folders": lambda first: {f"train/{i % 2}/{i}.bmp": grey(first + i) for i in range(16)},
    "records": lambda first: {
        "train-00000-of-00001": b"".join(record(grey(first + i), i % 2) for i in range(16))
    },
    "tar": lambda first: {
        "train-000.tar": tar_bytes(
            {
                f"{i}.{kind}": content
                for i in range(16)
                for kind, content in [("bmp", grey(first + i)), ("cls", b"%d" % (i % 2))]
            }
        )
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_images_overwritten_during_a_run_stop_it_with_its_steps_saved(start, tmp_path, layout):
    def store(first):
        for name, content in LAYOUTS[layout](first).items():
            (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            write(tmp_path / "new", content).rename(tmp_path / "data" / name)

    store(50)
    process = start("train", "--data_dir", tmp_path / "data", "--model_dir", tmp_path / "run", *ENDLESS)
    wait_for(lambda: any(path.stat().st_size > 500 for path in tmp_path.glob("run/events*")))
    store(150)
    assert "has changed since the data was opened" in process.communicate(timeout=60)[1]
    assert process.returncode == 1 and list(tmp_path.glob("run/model-*"))


def test_clean_spares_the_weights_that_the_run_starts_from(resnet, exported, tmp_path):
    run = shutil.copytree(exported / "run", tmp_path / "run")
    (tmp_path / "link").symlink_to(run)
    for source in (run, tmp_path / "link", run / "model-30.safetensors"):
        flags = [
            "--data_dir",
            exported / "data",
            "--model_dir",
            run,
            "--pretrained",
            source,
            "--train_steps",
            1,
        ]
        assert "--clean would delete" in resnet("train", *flags, "--clean", status=2).stderr
    assert (run / "model-30.safetensors").exists()


def test_a_trainer_whose_folder_was_taken_writes_no_more(resnet, start, tmp_path):
    run = tmp_path / "run"
    flags = ["train", "--data_dir", split_folders(tmp_path / "data"), "--model_dir", run]
    first = start(*flags, *ENDLESS, "--log_steps", 10**6, "--save_checkpoints_steps", 1000)
    wait_for(lambda: list(run.glob("events*")))
    first.send_signal(signal.SIGSTOP)
    shutil.rmtree(run)
    resnet(*flags, *TINY, "--train_steps", 3)
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    first.send_signal(signal.SIGCONT)
    assert "was removed or replaced while in use" in first.communicate(timeout=60)[1]
    assert {path: path.read_bytes() for path in run.rglob("*") if path.is_file()} == before
