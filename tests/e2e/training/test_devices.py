"""Choosing a device, and runs on XLA's CPU plugin."""

import pytest
from support.data import TINY, idx_folder, result
from support.serving import publish

FASHION_MNIST = "/usr/share/datasets/fashion-mnist"


@pytest.fixture
def train(resnet, tmp_path):
    data = idx_folder(tmp_path / "data")

    def run(*flags, model="run", **options):
        arguments = ["--data_dir", data, "--model_dir", tmp_path / model, "--train_steps", 30, *TINY]
        return resnet("train", "--json", *arguments, *flags, **options)

    return run


def test_a_run_moves_to_xla_and_back_and_scores_the_same_on_both(resnet, xla, train, tmp_path):
    train("--device", "cpu", "--max_train_steps", 10)
    moved = train("--device", xla, "--max_train_steps", 20, "--dump_stablehlo", tmp_path / "programs")
    assert "Resuming from step 10" in moved.stderr and "on xla-cpu" in moved.stderr
    assert {path.name.split("-")[0] for path in tmp_path.glob("programs/*.mlir")} == {"training", "inference"}
    ended = result(train("--device", "cpu"))
    assert ended["loss"] == pytest.approx(result(train(model="stayed"))["loss"], rel=1e-2)
    for flags in (["--batch_size", 7], ["--num_cores", 4, "--transpose_input"]):
        scored = result(resnet("eval", "--json", "--model_dir", tmp_path / "run", "--device", xla, *flags))
        assert (scored["examples"], scored["per_class"]) == (31, ended["per_class"])
        assert scored["loss"] == pytest.approx(ended["loss"], rel=1e-4)


def test_four_devices_equal_one_with_four_micro_batches(xla, train):
    spread = result(train("--device", xla, "--num_cores", 4, "--max_train_steps", 1))
    serial = result(train("--device", "cpu", "--micro_batch_size", 2, "--max_train_steps", 1, model="serial"))
    assert spread["train_loss"] == pytest.approx(serial["train_loss"], abs=1e-4)
    assert spread["loss"] == pytest.approx(serial["loss"], rel=1e-3)


@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
@pytest.mark.parametrize("on_xla", [False, True])
def test_half_precision_learns_on_real_data(resnet, shared_data, request, tmp_path, on_xla, dtype):
    flags = ["--data_dir", shared_data(FASHION_MNIST), "--model_dir", tmp_path, "--dtype", dtype]
    flags += [
        "--device",
        request.getfixturevalue("xla") if on_xla else "cpu",
        "--resnet_size",
        8,
        "--width",
        0.5,
    ]
    done = resnet(
        "train", "--json", *flags, "--train_steps", 300, "--batch_size", 32, env={"RESNET_CPU_BF16": "off"}
    )
    assert result(done)["top1"] > 0.7 and result(done)["dtype"] == dtype
    assert "not expected to be faster" in done.stderr


def test_bf16_comes_with_no_warning_where_it_is_faster(train):
    done = train("--dtype", "bf16", "--max_train_steps", 1, env={"RESNET_CPU_BF16": "on"})
    assert "in bf16 on cpu" in done.stderr and "not expected to be faster" not in done.stderr


def test_an_overflowing_step_is_skipped(xla, train):
    message = train("--device", xla, "--dtype", "fp16", "--loss_scale", "1e12").stderr
    assert "30 of 30 steps were skipped" in message


def test_an_absent_device_is_an_error_and_info_says_what_it_lacks(resnet, train, tmp_path):
    devices = {device["name"]: device for device in result(resnet("info", "--json"))["devices"]}
    if devices["gpu"]["available"] or devices["tpu"]["available"]:
        pytest.skip("this machine has an accelerator")
    assert "pip install" in devices["gpu"]["detail"]
    for flags in (["--device", "gpu"], ["--num_gpus", 1], ["--device", "tpu"], ["--use_tpu"]):
        assert "--device cpu" in train(*flags, status=1).stderr
    steps = train("--tpu", "mine", "--zone", "us-east1-c", "--project", "$(id)", status=1).stderr
    assert "tpu-vm create mine --zone us-east1-c --project PROJECT" in steps
    assert "retired" in train("--tpu", "grpc://127.0.0.1:8470", status=2).stderr
    assert not (tmp_path / "run").exists()
    assert "on cpu (" in train().stderr


def test_a_plugin_that_takes_sigterm_and_allows_one_client(xla, build_dir, serve, exported, tmp_path):
    [source], base = exported.glob("export/*"), tmp_path / "base"
    publish(source, base, 1)
    plugin = ["--device", xla, "--pjrt_plugin", build_dir / "tests/libpossessive_plugin.so"]
    server = serve(*plugin, "--max_batch_size", 1, "--file_system_poll_wait_seconds", 0.02, base=base)
    publish(source, base, 2)
    server.wait_until(lambda: server.states().get(2) == "AVAILABLE")
    server.stop()
