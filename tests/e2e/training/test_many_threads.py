"""`bench --model_threads`, and plans for many threads. Speed itself is not judged here."""

import pytest
from support.data import result

SMALL = ["bench", "--json", "--resnet_size", 8, "--batch_size", 8, "--steps", 1]


@pytest.mark.parametrize("flags", [[], ["--inference"], ["--micro_batch_size", 4]])
def test_the_model_accounts_for_all_the_time(resnet, flags):
    found = result(resnet(*SMALL, "--model_threads", 16, *flags))
    assert found["modelled_efficiency"] + sum(found["lost_to"].values()) == pytest.approx(1)
    assert found["lost_to"]["waiting"] > 0 and found["lost_to"]["handovers"] > 0
    assert found["modelled_threads"] == 16 and found["bytes_per_step"] > 8 * 32 * 32 * 3


def test_one_thread_loses_nothing_between_tasks(resnet):
    lost = result(resnet(*SMALL, "--model_threads", 1))["lost_to"]
    assert lost["waiting"] == pytest.approx(0, abs=1e-9) and lost["handovers"] == 0


def test_the_words_say_that_it_is_modelled_and_what_is_left_out(resnet):
    printed = resnet("bench", *SMALL[2:], "--model_threads", 4).stdout
    assert "Modelled on 4 threads" in printed and "memory's bandwidth" in printed


@pytest.mark.parametrize(
    "network", [["resnet50", "--batch_size", 8], ["vit_small_patch16_224", "--batch_size", 1]]
)
def test_every_large_kernel_has_a_task_for_nearly_each_of_16_threads(resnet, network):
    flags = ["--model", *network, "--threads", 16, "--steps", 1, "--warmup_steps", 1, "--profile"]
    kernels = result(resnet("bench", "--json", *flags, *(["--inference"] if network[-1] == 1 else [])))[
        "profile"
    ]
    large = [kernel for kernel in kernels["kernels"] if kernel["flops"] > 5e7]
    assert len(large) > 40 and [kernel for kernel in large if kernel["tasks"] < 12] == []
