"""Choosing a device, and runs on XLA's CPU plugin."""

import json

import pytest
from support.data import TINY, idx_folder, result, split_folders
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


@pytest.fixture
def pretend_gpu(xla, build_dir, monkeypatch):
    monkeypatch.setenv("PRETEND_CAPABILITY", "7.5")
    return ["--device", "gpu", "--pjrt_plugin", build_dir / "tests/libpretend_gpu_plugin.so"]


def test_served_versions_share_one_client_on_a_gpu(pretend_gpu, serve, exported, tmp_path):
    [source], base = exported.glob("export/*"), tmp_path / "base"
    publish(source, base, 1)
    flags = ["--max_batch_size", 1, "--file_system_poll_wait_seconds", 0.02]
    server = serve(*pretend_gpu, *flags, base=base)
    publish(source, base, 2)
    server.wait_until(lambda: server.states().get(2) == "AVAILABLE")
    server.stop()
    assert server.messages.count("A client on GPUs") == 1


def test_only_the_gpus_that_are_asked_for_are_opened(resnet, pretend_gpu):
    bench = ["bench", "--steps", 1, "--inference", *TINY, *pretend_gpu]
    for flags, opened in ((["--num_gpus", 1], "0"), ([], "all")):
        assert f"A client on GPUs: {opened}\n" in resnet(*bench, *flags).stderr


AGREE = "agree with the CPU's"


def test_the_check_of_the_device_changes_no_result(xla, train, weights, tmp_path):
    assert AGREE in train("--device", xla, "--num_cores", 2).stderr
    assert (
        AGREE not in train("--device", xla, "--num_cores", 2, "--skip_device_check", model="unchecked").stderr
    )
    assert weights(tmp_path / "run") == weights(tmp_path / "unchecked")
    assert AGREE not in train("--device", "cpu", model="on_cpu").stderr


@pytest.fixture
def miscompiled(resnet, xla, build_dir, tmp_path):
    """miscompiled(pattern, replacement, ...) trains one step with every program so changed."""
    run = ["--data_dir", split_folders(tmp_path / "data"), "--model_dir", tmp_path / "run"]
    run += ["--image_size", 32, "--batch_size", 8, "--train_steps", 1, "--cache_dir", tmp_path / "cache"]
    run += ["--device", xla, "--pjrt_plugin", build_dir / "tests/libmiscompiling_plugin.so"]

    def train(pattern, replacement, *flags, **options):
        env = {"MISCOMPILE_FROM": pattern, "MISCOMPILE_TO": replacement}
        return resnet("train", *run, *flags, env=env, **options)

    return train


UNFLIPPED_KERNELS = (r'(stablehlo.reverse"\S+ \{dimensions = array<i64): 0, 1>', "$1: 0>")


@pytest.mark.parametrize(
    ("fault", "flags", "subject"),
    [
        # A new ResNet's blocks start as the identity, so its own weights would not show this one.
        (UNFLIPPED_KERNELS, [*TINY, "--dtype", "fp32"], "the gradients"),
        (UNFLIPPED_KERNELS, [*TINY, "--dtype", "bf16"], "the gradients"),
        (("stablehlo.rsqrt", "stablehlo.sqrt"), [*TINY, "--dtype", "fp16"], "the logits"),
        (("comparison_direction GE", "comparison_direction LE"), ["--model", "speedrun"], "the gradients"),
        (
            (r"dense<\[\[0, 1\]\]> : tensor<1x2x", "dense<[[0], [1]]> : tensor<2x1x"),
            [*TINY, "--num_cores", 2],
            "the gradients",
        ),
    ],
    ids=["convolution", "convolution in bf16", "batch norm", "max pooling", "all-reduce"],
)
def test_a_wrong_lowering_stops_the_run_before_it_writes(miscompiled, tmp_path, fault, flags, subject):
    message = miscompiled(*fault, *flags, status=1).stderr
    assert f"computes this network wrongly: {subject}" in message and "--skip_device_check" in message
    assert not list(tmp_path.glob("run/model-*"))


def test_a_wrong_device_trains_if_the_check_is_skipped(miscompiled, tmp_path):
    miscompiled(*UNFLIPPED_KERNELS, *TINY, "--skip_device_check")
    assert list(tmp_path.glob("run/model-*"))


def test_batch_norm_is_not_trained_on_one_image_for_each_device(resnet, xla, train, shared_data, tmp_path):
    assert "since 8 devices share it" in train("--device", xla, "--num_cores", 8, status=2).stderr
    folder = shared_data("more-cases/batch_of_one")
    case = json.loads((folder / "expected.json").read_text())
    message = resnet("train", *case["args"], "--model_dir", tmp_path / "one", cwd=folder, status=2).stderr
    assert all(words in message for words in case["or_says"])
