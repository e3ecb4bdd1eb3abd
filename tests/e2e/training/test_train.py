"""A run and its folder."""

import json
import os
import random
import shutil
import signal
import time

import pytest
from support.data import TINY, idx_folder, result, split_folders, write
from support.processes import is_saving


@pytest.fixture
def command(tmp_path):
    data = idx_folder(tmp_path / "data")
    return lambda model="run": ["train", "--json", "--data_dir", data, "--model_dir", tmp_path / model, *TINY]


@pytest.fixture
def train(resnet, command):
    return lambda *flags, model="run", **options: resnet(*command(model), *flags, **options)


def steps(folder):
    return sorted(int(path.stem.removeprefix("model-")) for path in folder.glob("model-*.safetensors"))


def wait_for(condition, process):
    while not (found := condition()):
        assert process.poll() is None, process.communicate()
        time.sleep(0.0002)
    return found


def test_it_learns_fashion_mnist_and_eval_repeats_the_score(resnet, shared_data, tmp_path):
    data = shared_data("/usr/share/datasets/fashion-mnist")
    flags = ["--json", "--model_dir", tmp_path]
    trained = result(resnet("train", *flags, "--data_dir", data, "--resnet_size", 8, "--train_epochs", 1))
    assert trained["examples"] == 10_000
    assert trained["top1"] >= 0.85
    scored = result(resnet("eval", *flags))
    assert (scored["step"], scored["top1"]) == (trained["step"], pytest.approx(trained["top1"], abs=2e-4))


@pytest.mark.parametrize("recipe", ["fast", "tpu", "official", "cifar10"])
def test_each_recipe_learns_from_photos(resnet, tmp_path, recipe):
    flags = [
        "--data_dir",
        split_folders(tmp_path / "data"),
        "--model_dir",
        tmp_path / "run",
        "--recipe",
        recipe,
    ]
    flags += ["--train_steps", 60, "--learning_rate", 0.1, "--batch_norm_decay", 0.5]
    assert result(resnet("train", "--json", *flags, *TINY))["top1"] == 1


def test_a_tiny_set_and_a_short_run_evaluate_sensibly_by_default(resnet, tmp_path):
    flags = ["--data_dir", split_folders(tmp_path / "data"), "--model_dir", tmp_path / "run"]
    assert result(resnet("train", "--json", *flags, "--pretrained", "none"))["top1"] == 1


def test_killed_at_any_moment_it_ends_with_the_same_weights(train, command, start, weights, tmp_path):
    flags = [
        "--train_steps",
        1200,
        "--save_checkpoints_steps",
        3,
        "--micro_batch_size",
        4,
        "--optimizer",
        "adam",
    ]
    expected = result(train(*flags, model="never stopped"))
    run, chance, killed_while_saving = tmp_path / "run", random.Random(0), 0

    for attempt in range(24):
        saved = steps(run)
        process = start(*command(), *flags)
        if attempt % 2:
            time.sleep(chance.uniform(0, 0.08))
        else:
            while process.poll() is None and not (steps(run) != saved and is_saving(process, run)):
                pass
        process.send_signal(signal.SIGSTOP)
        killed_while_saving += is_saving(process, run)
        process.kill()
        process.wait()
    assert killed_while_saving > 0
    assert result(train(*flags)) == expected | {"model_dir": str(run)}
    assert weights(run) == weights(tmp_path / "never stopped")
    assert not list(run.glob(".resnet-unfinished-*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_the_step_reached(command, start, tmp_path, number):
    process = start(*command(), "--train_steps", 10**8, "--steps_per_eval", 20)
    wait_for(lambda: steps(tmp_path / "run"), process)
    process.send_signal(number)
    messages = process.communicate(timeout=120)[1]
    assert process.returncode == 128 + number
    assert f"Stopped at step {steps(tmp_path / 'run')[-1]}, and saved" in messages


def test_a_second_trainer_is_refused_while_eval_may_read(resnet, train, command, start, tmp_path):
    process = start(*command(), "--train_steps", 10**8, "--save_checkpoints_steps", 1)
    wait_for(lambda: steps(tmp_path / "run"), process)
    assert f"another trainer is using it (process {process.pid}" in train("--clean", status=1).stderr
    for _ in range(5):
        assert result(resnet("eval", "--json", "--model_dir", tmp_path / "run"))["examples"] == 31


def test_it_keeps_the_last_five_the_best_and_each_result(resnet, train, tmp_path):
    train("--train_steps", 200, "--steps_per_eval", 10, "--max_train_steps", 100)
    best = result(resnet("info", "--json", "--model_dir", tmp_path / "run", "--checkpoint", "best"))["step"]
    train("--mode", "train", "--save_checkpoints_steps", 10)
    assert steps(tmp_path / "run") == [best, 100, 160, 170, 180, 190, 200]


def test_a_rerun_inherits_refuses_changes_and_can_go_longer(resnet, train, tmp_path):
    train("--train_steps", 10, "--learning_rate", 0.05)
    assert "nothing to train" in resnet("train", "--model_dir", tmp_path / "run").stderr
    assert "--learning_rate was 0.05 and is now 0.2" in train("--learning_rate", 0.2, status=1).stderr
    moved = shutil.copytree(tmp_path / "data", tmp_path / "moved")
    longer = resnet("train", "--model_dir", tmp_path / "run", "--data_dir", moved, "--train_steps", 200)
    assert "moves the learning rate" in longer.stderr
    assert steps(tmp_path / "run")[0] == 10
    idx_folder(tmp_path / "data", count=60)
    assert "the training data has changed" in train("--train_steps", 210, status=1).stderr
    assert result(train("--train_steps", 210, "--allow_changes"))["step"] == 210


def test_the_settings_file_repeats_the_run(resnet, train, weights, tmp_path):
    train("--train_epochs", 2, "--seed", 3, "--resnet_version", 2, "--norandom_flip")
    resnet("train", "--config", tmp_path / "run/settings.yaml", "--model_dir", tmp_path / "again")
    assert weights(tmp_path / "again") == weights(tmp_path / "run")


def test_a_new_batch_size_moves_a_derived_rate_and_not_one_that_was_asked_for(resnet, train, tmp_path):
    def rate(model):
        return result(resnet("info", "--json", "--model_dir", tmp_path / model))["settings"]["learning_rate"]

    for model, flags, expected in (("derived", [], "0.025"), ("asked", ["--learning_rate", 0.3], "0.3")):
        train("--train_steps", 4, "--max_train_steps", 2, *flags, model=model)
        copy = ["--config", tmp_path / model / "settings.yaml", "--model_dir", tmp_path / f"{model} again"]
        assert "worked out anew" in resnet("train", *copy, "--batch_size", 16).stderr
        train("--batch_size", 16, "--allow_changes", model=model)
        assert rate(model) == rate(f"{model} again") == expected


def test_a_settings_file_that_was_edited_into_two_rates_is_refused(resnet, train, tmp_path):
    train("--train_steps", 2)
    edited = (tmp_path / "run/settings.yaml").read_text().replace("\nbatch_size: 8", "\nbatch_size: 16")
    flags = ["--config", write(tmp_path / "edited.yaml", edited.encode()), "--model_dir", tmp_path / "again"]
    assert "not both" in resnet("train", *flags, status=2).stderr


def test_a_resumed_run_exports_where_it_was_told_to_and_a_copy_does_not(resnet, train, tmp_path):
    train("--train_steps", 4, "--max_train_steps", 2, "--export_dir", tmp_path / "export", "--format", "onnx")
    exported = result(resnet("train", "--json", "--model_dir", tmp_path / "run"))["export_path"]
    assert exported.startswith(str(tmp_path / "export")) and sorted(os.listdir(exported)) == [
        "model.onnx",
        "model_with_preprocessing.onnx",
    ]
    copy = ["--config", tmp_path / "run/settings.yaml", "--model_dir", tmp_path / "again"]
    assert "export_path" not in result(resnet("train", "--json", *copy))


def test_every_command_that_reads_data_takes_loader_threads(resnet, tmp_path):
    flags = ["--json", "--data_dir", split_folders(tmp_path / "data"), "--loader_threads", 1]
    assert result(resnet("check", *flags))["train"] == 24
    assert result(resnet("convert", *flags, "--output_dir", tmp_path / "records"))["train"] == 24


def test_clean_deletes_only_what_it_wrote(train, tmp_path):
    mine = [write(tmp_path / "run" / name, b"mine") for name in ("notes.txt", "report.html", "eval/x")]
    train("--train_steps", 9)
    train("--train_steps", 4, "--clean")
    assert steps(tmp_path / "run") == [4]
    assert [path.read_bytes() for path in mine] == [b"mine"] * 3


def test_a_nan_loss_stops_the_run_and_replaces_no_checkpoint(train, weights, tmp_path):
    train("--train_steps", 100, "--max_train_steps", 5)
    before = weights(tmp_path / "run")
    message = train("--learning_rate", 1e14, "--allow_changes", status=1).stderr
    assert "the loss became" in message and "at step " in message
    assert weights(tmp_path / "run") == before


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--resnet_size", 21], 2, "6n+2"),
        (["--resnet_size", 8, "--batch_size", 2**22, "--micro_batch_size", 2**22], 1, "--micro_batch_size"),
        (
            ["--image_size", 4096, "--batch_size", 2**22, "--micro_batch_size", 2, "--width", 0.1],
            1,
            "--batch_size",
        ),
        (["--num_label_classes", 2], 1, "has the label 2"),
        (["--fine_tune"], 2, "--pretrained"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(resnet, tmp_path, flags, status, message):
    folders = ["--data_dir", idx_folder(tmp_path / "data"), "--model_dir", tmp_path / "run"]
    assert message in resnet("train", *folders, *flags, status=status).stderr
    assert not (tmp_path / "run").exists()


def test_a_checkpoint_of_another_model_is_refused(resnet, train, tmp_path):
    train("--train_steps", 2)
    flags = ["--model_dir", tmp_path / "run", "--resnet_size", 14]
    assert "--resnet_size was 8 and is now 14" in resnet("train", *flags, status=1).stderr
    assert "ResNet-8" in resnet("train", *flags, "--allow_changes", status=2).stderr


def test_a_custom_model_trains_and_the_stock_command_scores_it(resnet, tmp_path):
    flags = ["--json", "--data_dir", idx_folder(tmp_path / "data"), "--model_dir", tmp_path / "run"]
    trained = result(resnet("train", *flags, program="examples/small_cnn"))
    assert trained["top1"] == 1
    assert result(resnet("eval", *flags))["loss"] == pytest.approx(trained["loss"], rel=1e-5)
    assert "holds the model 'small_cnn'" in resnet("train", *flags, status=1).stderr


def test_watch_scores_each_new_checkpoint_until_the_run_ends(train, start, tmp_path):
    watcher = start("eval", "--json", "--watch", "--model_dir", tmp_path / "run", "--eval_timeout", 300)
    train("--mode", "train", "--train_steps", 30, "--max_train_steps", 10)
    assert json.loads(watcher.stdout.readline())["step"] == 10
    train("--mode", "train", "--save_checkpoints_steps", 10)
    assert [json.loads(line)["step"] for line in watcher.stdout] == [20, 30]
    assert watcher.wait() == 0


def test_synthetic_data_is_marked(resnet, tmp_path):
    flags = ["--use_synthetic_data", "--image_size", 8, "--num_label_classes", 4, "--train_steps", 2]
    assert result(resnet("train", "--json", "--model_dir", tmp_path, *flags, *TINY))["synthetic"]
    assert result(resnet("info", "--json", "--model_dir", tmp_path))["synthetic"]


@pytest.mark.parametrize(
    "flags", [[], ["--inference"], ["--profile"], ["--input_only", "--use_synthetic_data"]]
)
def test_bench_reports_speed_and_memory(resnet, flags):
    found = result(resnet("bench", "--json", "--steps", 2, "--image_size", 16, *TINY, *flags))
    assert found["images_per_second"] > 0 and found["peak_memory_bytes"] > 2**20
    assert ("profile" in found) == ("--profile" in flags)
