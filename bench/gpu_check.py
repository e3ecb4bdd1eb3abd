"""Checks the xla back end on a GPU: agreement with the reference, runs that learn, and speed."""

import argparse
import importlib.util
import json
import os
import site
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import BENCH, QUIET_ENVIRONMENT, THREADS, Peer, spread

STARTED = time.monotonic()
# Seconds from the start by which each part must end, so that the whole stays under ten minutes.
CHECKS_END, WARM_UP_END, TIMING_END = 300, 460, 570
PEERS = {"jax": "jax", "pytorch": "torch", "pytorch-compiled": "torch"}  # and the package that each needs
# One of each family but the plain ResNet.
SMALL_NETWORKS = [
    "test_vit_patch4",
    "test_convnext2",
    "test_efficientnet",
    "regnety_002",
    "resnet10t",
    "speedrun",
]
TARGETS = {"jax": 0.95, "pytorch": 1.0}  # our speed over theirs


@dataclass(frozen=True)
class Setup:
    device: str
    jax_platform: str
    batch: int
    side: int
    steps: int  # in each turn
    cifar_width: float


GPU = Setup("gpu", "cuda", 256, 224, 30, 1)
REHEARSAL = Setup("xla-cpu", "cpu", 2, 72, 2, 0.25)


def run(program: str, *arguments: object, end: float, **environment: str) -> str:
    """A bundled program's output. It finds the plugin among this Python's packages."""
    libraries = [str(BENCH.parent / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    packages = [*site.getsitepackages(), *filter(None, sys.path)]
    done = subprocess.run(
        [BENCH.parent / "bin" / program, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=STARTED + end - time.monotonic(),
        env=os.environ
        | environment
        | {"LD_LIBRARY_PATH": ":".join(libraries), "PYTHONPATH": ":".join(packages)},
    )
    if done.returncode != 0:
        raise subprocess.SubprocessError(f"{program} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def check_agreement(setup: Setup) -> str:
    shards = min(THREADS, 8)
    several_devices = setup is REHEARSAL or len(list(Path("/dev").glob("nvidia[0-9]*"))) >= 4
    flags = ["--gtest_brief=1", f"--gtest_filter={'*' if several_devices else '-XlaReplicas.*'}"]

    def passed(shard: int) -> int:
        share = {"GTEST_TOTAL_SHARDS": str(shards), "GTEST_SHARD_INDEX": str(shard)}
        # With CI set, a missing device fails the tests instead of skipping them.
        output = run("xla_test", *flags, end=CHECKS_END, CI="true", RESNET_TEST_DEVICE=setup.device, **share)
        return int(output.split("[  PASSED  ]")[1].split()[0])

    with ThreadPoolExecutor(shards) as pool:
        runs = [pool.submit(passed, shard) for shard in range(shards)]
    if failures := [str(each.exception()) for each in runs if each.exception()]:
        raise subprocess.SubprocessError("\n".join(failures))
    count = sum(each.result() for each in runs)
    return f"{count} tests pass" + ("" if several_devices else "; those of several devices need four")


def write_gratings(folder: Path) -> None:
    """CIFAR-10's files. A class is a direction and a wavelength of noisy stripes, which flips keep."""
    chance = np.random.default_rng(0)
    for name in [f"data_batch_{number}.bin" for number in range(1, 6)] + ["test_batch.bin"]:
        labels = chance.integers(0, 10, (1000, 1, 1, 1))
        rows, columns = np.mgrid[:32, :32]
        phase = np.where(labels % 2, rows, columns) * 0.3 * 1.6 ** (labels // 2) + chance.uniform(
            0, 7, labels.shape
        )
        pixels = (128 + 50 * np.sin(phase) + chance.normal(0, 30, (1000, 3, 32, 32))).clip(0, 255)
        np.hstack([labels.reshape(-1, 1), pixels.reshape(1000, -1)]).astype(np.uint8).tofile(folder / name)


def check_learning(setup: Setup) -> str:
    networks = {"ResNet-20": ["--resnet_size=20", f"--width={setup.cifar_width}"]}
    networks |= {name: [f"--model={name}", "--optimizer=adamw"] for name in SMALL_NETWORKS}
    return "".join(f"\n  {learn_gratings(setup, name, flags)}" for name, flags in networks.items())


def learn_gratings(setup: Setup, name: str, network: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        write_gratings(Path(folder))
        model = ["--json", "--data_dir", folder, "--model_dir", f"{folder}/run"]
        flags = [*network, "--train_epochs=3", "--batch_size=32"]
        trained = json.loads(
            run("resnet", "train", *model, *flags, "--dtype=bf16", f"--device={setup.device}", end=CHECKS_END)
        )
        on_cpu = json.loads(run("resnet", "eval", *model, "--device=cpu", "--dtype=fp32", end=CHECKS_END))
    verdict = f"{name}: top-1 {trained['top1']:.3f}, and {on_cpu['top1']:.3f} from its checkpoint on the cpu"
    if trained["top1"] < 0.9 or abs(trained["top1"] - on_cpu["top1"]) > 0.002:
        raise subprocess.SubprocessError(verdict)
    return verdict


def warm_peers(started: list[Peer]) -> list[Peer]:
    ready = [peer for peer in started if peer.await_ready(STARTED + WARM_UP_END)]
    for name in PEERS.keys() - {peer.name for peer in ready}:
        print(f"  {name}: not measured, since it is not installed, failed, or took too long to compile")
    for peer in set(started) - set(ready):
        peer.stop()
    return ready


def check_speed(setup: Setup, started: list[Peer]) -> str:
    sizes = [f"--batch_size={setup.batch}", f"--image_size={setup.side}", f"--steps={setup.steps}"]
    flags = [
        "--json",
        "--resnet_size=50",
        "--dtype=bf16",
        f"--device={setup.device}",
        "--num_cores=1",
        *sizes,
    ]

    def ours() -> float:
        return json.loads(run("resnet", "bench", *flags, end=TIMING_END))["images_per_second"]

    ours()  # compiles into the cache
    peers = warm_peers(started)
    turns = [
        {"resnet": ours()} | {peer.name: setup.batch / peer.step_seconds(setup.steps) for peer in peers}
        for _ in range(3)
    ]
    missed = []
    for name in turns[0]:
        ratios = [turn["resnet"] / turn[name] for turn in turns]
        print(
            f"  {name}: {spread([turn[name] for turn in turns], 1)} images/s; ours over it {spread(ratios)}"
        )
        if statistics.median(ratios) < TARGETS.get(name, 0):
            missed.append(name)
    if setup is GPU and (missed or "jax" not in turns[0]):
        raise subprocess.SubprocessError(f"the target against {' and '.join(missed or ['jax'])} is not met")
    return f"ResNet-50, bf16, batch {setup.batch}, {setup.side} pixels"


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/gpu-check", description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="on XLA's CPU plugin, with no speed targets")
    setup = REHEARSAL if parser.parse_args().rehearse else GPU
    devices = json.loads(run("resnet", "info", "--json", end=CHECKS_END))["devices"]
    [device] = [device for device in devices if device["name"] == setup.device]
    print(f"{setup.device}: {device['detail']}", flush=True)
    if not device["available"]:
        return 1

    # The peers compile while the checks that are not timed run.
    environment = QUIET_ENVIRONMENT | {
        "JAX_PLATFORMS": setup.jax_platform,
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    worker = [
        sys.executable,
        str(BENCH / "peers" / "gpu_worker.py"),
        setup.jax_platform,
        str(setup.batch),
        str(setup.side),
    ]
    peers = [
        Peer(name, [*worker, name], environment) for name in PEERS if importlib.util.find_spec(PEERS[name])
    ]
    checks = {
        "Agreement": lambda: check_agreement(setup),
        "Learning": lambda: check_learning(setup),
        "Speed": lambda: check_speed(setup, peers),
    }
    failures = 0
    for title, check in checks.items():
        try:
            verdict = check()
        except subprocess.SubprocessError as error:
            verdict, failures = f"FAILED: {error}", failures + 1
        print(f"{title}, after {time.monotonic() - STARTED:.0f} s: {verdict}", flush=True)
    for peer in peers:
        peer.stop()
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
