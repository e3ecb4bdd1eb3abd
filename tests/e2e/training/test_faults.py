"""A fault gives a clear message, and loses nothing."""

import os
import resource
import subprocess

import pytest
from support.data import TINY, idx_folder, split_folders


@pytest.fixture
def train(resnet, tmp_path):
    flags = ["train", "--data_dir", idx_folder(tmp_path / "data"), *TINY, "--train_steps", 30]
    flags += ["--steps_per_eval", 10]
    return lambda *more, model="run", **options: resnet(
        *flags, "--model_dir", tmp_path / model, *more, **options
    )


@pytest.fixture
def ends_as_if_unbroken(train, weights, tmp_path):
    def check(model="run"):
        train(model="unbroken")
        done = train(model=model)
        assert weights(tmp_path / model) == weights(tmp_path / "unbroken")
        return done

    return check


@pytest.fixture
def disk(tmp_path):
    """A file system of 4 MiB. Where it cannot be had, the limit on file size stands in for a full one."""
    (tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", tmp_path / "disk"]).returncode:
        pytest.skip("this user may not mount a file system")
    yield tmp_path / "disk"
    subprocess.run(["umount", tmp_path / "disk"], check=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("model-*")}


@pytest.mark.parametrize("flags", [[], ["--use_async_checkpointing"]])
def test_a_file_size_limit(train, ends_as_if_unbroken, tmp_path, flags):
    train("--max_train_steps", 10)
    before = contents(tmp_path / "run")
    done = train(
        *flags, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
    )
    assert "model-20.safetensors: cannot write: File too large" in done.stderr
    assert contents(tmp_path / "run") == before and not list(tmp_path.glob("run/.*partial*"))
    assert "Resuming from step 10" in ends_as_if_unbroken().stderr


def test_a_limit_while_converting_leaves_no_short_shard(resnet, tmp_path):
    flags = ["convert", "--data_dir", split_folders(tmp_path / "data"), "--output_dir", tmp_path / "shards"]
    done = resnet(
        *flags, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
    )
    assert "train-00000-of-00001: cannot write" in done.stderr
    assert not list(tmp_path.glob("shards/train-*"))
    assert "24 training" in resnet(*flags).stdout


def test_a_full_disk(train, ends_as_if_unbroken, disk):
    train("--max_train_steps", 10, model="disk/run")
    before = contents(disk / "run")
    room = os.statvfs(disk)
    (disk / "ballast").write_bytes(bytes(room.f_bavail * room.f_frsize - 40_000))
    assert "model-20.safetensors: cannot write: No space left" in train(model="disk/run", status=1).stderr
    assert contents(disk / "run") == before
    (disk / "ballast").unlink()
    assert "Resuming from step 10" in ends_as_if_unbroken("disk/run").stderr


def test_a_read_only_folder(resnet, train, ends_as_if_unbroken, tmp_path):
    train("--max_train_steps", 10)
    (tmp_path / "run").chmod(0o555)
    # Without this capability, root obeys permissions too.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    done = train(status=1, prefix=prefix)
    assert f"{tmp_path}/run" in done.stderr and "Permission denied" in done.stderr
    assert "Training" not in done.stderr
    assert "top-1" in resnet("eval", "--model_dir", tmp_path / "run", prefix=prefix).stdout
    (tmp_path / "run").chmod(0o755)
    assert "Resuming from step 10" in ends_as_if_unbroken().stderr


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_newest_checkpoint_gives_way_and_is_kept(
    resnet, train, ends_as_if_unbroken, tmp_path, damage
):
    train("--max_train_steps", 20)
    newest = tmp_path / "run/model-20.safetensors"
    whole = newest.read_bytes()
    damaged = whole[:-100] if damage == "cut" else whole[:-100] + bytes([whole[-100] ^ 4]) + whole[-99:]
    newest.write_bytes(damaged)
    refused = resnet("eval", "--model_dir", tmp_path / "run", status=1).stderr
    assert str(newest) in refused and "--checkpoint one of: 10, 20" in refused
    done = ends_as_if_unbroken()
    assert str(newest) in done.stderr and "Resuming from step 10" in done.stderr
    assert newest.with_suffix(".safetensors.unreadable").read_bytes() == damaged


def test_data_that_changed_under_a_resume(train, ends_as_if_unbroken, tmp_path):
    train("--max_train_steps", 10)
    images = tmp_path / "data/train-images-idx3-ubyte"
    whole = images.read_bytes()
    images.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    assert "the training data has changed" in train(status=1).stderr
    images.write_bytes(whole)
    assert "Resuming from step 10" in ends_as_if_unbroken().stderr


@pytest.mark.parametrize("closed", ["descriptor", "pipe"])
def test_a_closed_standard_output(train, ends_as_if_unbroken, closed):
    def close():
        if closed == "descriptor":
            return os.close(1)
        reading, writing = os.pipe()
        os.close(reading)
        os.dup2(writing, 1)

    assert "standard output" in train(status=1, preexec_fn=close).stderr
    assert "Step 30 is already reached" in ends_as_if_unbroken().stderr


def test_a_newer_format_is_refused_by_name_and_left_alone(resnet, train, tmp_path):
    train("--max_train_steps", 20)
    newest = tmp_path / "run/model-20.safetensors"
    newest.write_bytes(
        newest.read_bytes().replace(b'"resnet_format_version":"4"', b'"resnet_format_version":"7"')
    )
    before = contents(tmp_path / "run")
    for done in (train(status=1), resnet("eval", "--model_dir", tmp_path / "run", status=1)):
        assert str(newest) in done.stderr and "version 7" in done.stderr
    assert contents(tmp_path / "run") == before
