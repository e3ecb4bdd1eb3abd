"""Times one workload of compare.py, with every side taking a turn in each round."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from common import BENCH, CPU_PEER_ENVIRONMENT, QUIET_ENVIRONMENT, THREADS, Peer, run_resnet
from compare_report import Result, Side
from compare_variants import PYTORCH_PEERS, Variant
from compare_workloads import Workload

SPIN_SECONDS = 0.3  # after which the threads of the peer that ran last have stopped spinning


@dataclass(frozen=True)
class Build:
    """A build of `resnet`. Each makes its own int8 exports, since an older one may not read a newer one's."""

    program: Path
    exports: Path
    photos: Path  # to calibrate on

    def int8_export(self, weights: str) -> Path:
        """Made the first time that it is asked for."""
        export = self.exports / weights
        if not any(export.rglob("*.safetensors")):  # a failed export leaves its folder
            flags = [f"--pretrained={weights}", f"--data_dir={self.photos}", f"--export_dir={export}"]
            made = run_resnet("export", "--int8", "--format=safetensors", *flags, program=self.program)
            print(weights, made, file=sys.stderr)
        return export

    def take_turn(self, workload: Workload, side: Side, dtype: str | None = None) -> str:
        """Adds a round to `side`. Returns the type that it ran in: `dtype`, or else the build's default."""
        network = "resnet_size" if workload.is_resnet else "model"
        flags: dict[str, object] = {network: workload.network, "image_size": workload.side}
        if workload.int8_of:
            flags = {"model_dir": self.int8_export(workload.int8_of)}
        flags |= {"batch_size": workload.batch, "inference": workload.inference, "device": "cpu"}
        flags |= {"steps": workload.steps, "warmup_steps": 1, "threads": THREADS}
        if dtype:
            flags["dtype"] = dtype
        found = run_resnet(
            "bench", *(f"--{flag}={value}" for flag, value in flags.items()), program=self.program
        )
        used = dtype or found["dtype"]
        side.precision = precision_label(workload, used)
        side.speeds.append(found["images_per_second"])
        side.peak_memory = max(side.peak_memory, found["peak_memory_bytes"])
        return used


def precision_label(workload: Workload, float_type: str) -> str:
    return f"int8 with {float_type}" if workload.int8_of else float_type


def worker_command(variant: Variant, workload: Workload, folder: str) -> list[str]:
    job = [variant.precision, workload.network, workload.side, workload.batch, THREADS, folder]
    return [sys.executable, str(BENCH / "peers" / "worker.py"), variant.peer, *map(str, job)]


def export_for_peers(workload: Workload, folder: str) -> None:
    command = worker_command(Variant("export", "fp32"), workload, folder)
    subprocess.run(command, check=True, env=os.environ | CPU_PEER_ENVIRONMENT, stdout=sys.stderr)


def warm_worker(variant: Variant, workload: Workload, folder: str, environment: dict[str, str]) -> Peer:
    name = f"{variant.peer} ({variant.precision})"
    worker = Peer(name, worker_command(variant, workload, folder), environment)
    if not worker.await_ready():
        sys.exit(f"{name} stopped; see its messages above, or leave it out with --skip")
    return worker


def peer_memory(variant: Variant, workload: Workload) -> int:
    """Its peak in bytes with the usual allocator, which holds less than the one that it is timed with."""
    worker = warm_worker(variant, workload, ".", QUIET_ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": ""})
    memory = worker.peak_memory()
    worker.stop()
    return memory


def measure(
    workload: Workload, variants: list[Variant], ours: Build, other: Build | None, rounds: int
) -> Result:
    default = Side("resnet")
    result = Result(workload, default, default, Side("the other build") if other else None, [])
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        if workload.inference and variants:
            export_for_peers(workload, folder)
        workers = []
        for variant in variants:  # one at a time, since together their peaks may not fit in memory
            worker = warm_worker(variant, workload, folder, CPU_PEER_ENVIRONMENT)
            running.callback(worker.stop)
            workers.append(worker)
            taken = worker.read_line()
            result.peers.append(Side(variant.name(taken), precision_label(workload, taken)))
        fp32 = Side("resnet")
        for _ in range(rounds):
            time.sleep(SPIN_SECONDS)
            if ours.take_turn(workload, default) != "fp32":
                ours.take_turn(workload, fp32, "fp32")
                result.ours_fp32 = fp32
            if other and result.other_build:
                other.take_turn(workload, result.other_build, "fp32")
            for worker, side in zip(workers, result.peers, strict=True):
                time.sleep(SPIN_SECONDS)
                side.speeds.append(workload.batch / worker.step_seconds(workload.steps))
            latest = {side.label: round(side.speeds[-1], 2) for side in result.sides}
            print(workload.title, latest, file=sys.stderr)
    for variant, side in zip(variants, result.peers, strict=True):
        if variant.peer in PYTORCH_PEERS:
            side.peak_memory = peer_memory(variant, workload)
    return result
