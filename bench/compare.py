"""Times `resnet bench` and its peers in turns on the same cores, and prints medians, spread and ratios."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from common import (
    BENCH,
    CPU_PEER_ENVIRONMENT,
    QUIET_ENVIRONMENT,
    THREADS,
    Peer,
    run_resnet,
    seconds_to_first_step,
    spread,
)

AVX2_ENVIRONMENT = {
    "RESNET_CPU_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
NAMES = {
    "resnet": "resnet",
    "pytorch": "PyTorch eager",
    "pytorch-compiled": "PyTorch compiled",
    "tensorflow": "TensorFlow",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "onnxruntime-int8": "ONNX Runtime, int8",
    "openvino-int8": "OpenVINO, int8",
}
PYTORCH_PEERS = ["pytorch", "pytorch-compiled"]


@dataclass(frozen=True)
class Workload:
    network: str  # a ResNet's depth, or one of timm's names
    batch: int
    inference: bool
    steps: int  # in each turn
    int8_of: str | None = None  # published weights, since they decide which of our layers stay in float

    @property
    def is_resnet(self) -> bool:
        return self.network.isdigit()

    @property
    def title(self) -> str:
        name = f"ResNet-{self.network}" if self.is_resnet else self.network
        work = "in int8" if self.int8_of else "inference" if self.inference else "training"
        return f"{name} {work}, batch {self.batch}"

    @property
    def peers(self) -> list[str]:
        if self.int8_of:
            return ["onnxruntime-int8", "openvino-int8"]
        if self.inference:
            return ["onnxruntime", "openvino"]
        return [*PYTORCH_PEERS, "tensorflow"] if self.is_resnet else PYTORCH_PEERS


WORKLOADS = {
    "train50": Workload("50", 32, False, 2),
    "train20": Workload("20", 128, False, 7),
    "train-speedrun": Workload("speedrun", 250, False, 3),
    "infer1": Workload("50", 1, True, 31),
    "infer16": Workload("50", 16, True, 3),
    "train-vit": Workload("vit_small_patch16_224", 16, False, 2),
    "train-convnext": Workload("convnext_tiny", 16, False, 2),
    "train-efficientnet": Workload("efficientnet_b0", 16, False, 3),
    "infer-vit": Workload("vit_small_patch16_224", 1, True, 31),
    "infer-convnext": Workload("convnext_tiny", 1, True, 31),
    "infer-efficientnet": Workload("efficientnet_b0", 1, True, 101),
    "int8-1": Workload("50", 1, True, 61, "timm/resnet50.a1_in1k"),
    "int8-16": Workload("50", 16, True, 5, "timm/resnet50.a1_in1k"),
    "int8-vit": Workload(
        "vit_small_patch16_224", 1, True, 31, "timm/vit_small_patch16_224.augreg_in21k_ft_in1k"
    ),
    "int8-efficientnet": Workload("efficientnet_b0", 1, True, 101, "timm/efficientnet_b0.ra_in1k"),
}
Speeds = dict[str, list[float]]  # images a second, in each round


def worker_command(peer: str, workload: Workload, folder: str) -> list[str]:
    numbers = map(str, (workload.batch, THREADS))
    return [sys.executable, str(BENCH / "peers" / "worker.py"), peer, workload.network, *numbers, folder]


def int8_export(weights: str, photos: Path, folder: Path) -> Path:
    """Made the first time that it is asked for."""
    export = folder / weights
    if not export.exists():
        flags = [
            "--pretrained",
            weights,
            "--data_dir",
            photos,
            "--export_dir",
            export,
            "--format=safetensors",
        ]
        print(weights, run_resnet("export", "--int8", *flags), file=sys.stderr)
    return export


def run_ours(workload: Workload, export: Path | None) -> dict[str, float]:
    flags: dict[str, object] = {"resnet_size" if workload.is_resnet else "model": workload.network}
    if export:
        flags = {"model_dir": export}
    flags |= {"batch_size": workload.batch, "inference": workload.inference}
    flags |= {"steps": workload.steps, "warmup_steps": 1, "threads": THREADS}
    return run_resnet("bench", "--device=cpu", *(f"--{name}={value}" for name, value in flags.items()))


def measure(workload: Workload, export: Path | None, rounds: int, skipped: list[str]) -> tuple[Speeds, float]:
    """Every side's speeds, and our peak memory in bytes."""
    with tempfile.TemporaryDirectory() as folder:
        if workload.inference:
            environment = {**os.environ, **CPU_PEER_ENVIRONMENT}
            subprocess.run(
                worker_command("export", workload, folder), check=True, env=environment, stdout=sys.stderr
            )
        peers = [
            Peer(name, worker_command(name, workload, folder), CPU_PEER_ENVIRONMENT)
            for name in workload.peers
            if name not in skipped
        ]
        for peer in peers:
            if not peer.await_ready():
                sys.exit(f"{peer.name} stopped; see its messages above, or leave it out with --skip")
    speeds: Speeds = {name: [] for name in ["resnet", *(peer.name for peer in peers)]}
    memory = 0.0
    for _ in range(rounds):
        ours = run_ours(workload, export)
        speeds["resnet"].append(ours["images_per_second"])
        memory = max(memory, ours["peak_memory_bytes"])
        for peer in peers:
            speeds[peer.name].append(workload.batch / peer.step_seconds(workload.steps))
            time.sleep(0.3)  # until its threads stop spinning
        print(workload.title, {name: round(found[-1], 2) for name, found in speeds.items()}, file=sys.stderr)
    for peer in peers:
        peer.stop()
    return speeds, memory


def peer_memory(name: str, workload: Workload) -> int:
    """Its peak in bytes with the usual allocator, which holds less than the one that it is timed with."""
    peer = Peer(name, worker_command(name, workload, "."), QUIET_ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": ""})
    if not peer.await_ready():
        sys.exit(f"{name} stopped; see its messages above, or leave it out with --skip")
    memory = peer.peak_memory()
    peer.stop()
    return memory


def memory_note(workload: Workload, ours: float, peers: list[str]) -> str:
    peaks = {"resnet": ours} | {name: peer_memory(name, workload) for name in peers if name in PYTORCH_PEERS}
    sizes = ", ".join(f"{NAMES[name]} {size / 2**30:.2f} GiB" for name, size in peaks.items())
    return f"{workload.title}, peak resident memory: {sizes}."


def print_rows(workload: Workload, speeds: Speeds) -> None:
    for name, found in speeds.items():
        ratios = [ours / theirs for ours, theirs in zip(speeds["resnet"], found, strict=True)]
        title, ratio = (workload.title, "") if name == "resnet" else ("", spread(ratios))
        print(
            f"| {title} | {NAMES[name]} | {spread(found, 2 if max(found) < 100 else 0)} | {ratio} |",
            flush=True,
        )


def draw_chart(results: dict[Workload, Speeds], path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(
        len(results), squeeze=False, figsize=(7, 1.4 * len(results)), layout="constrained"
    )
    for panel, (workload, speeds) in zip(panels.flat, results.items(), strict=True):
        medians = [statistics.median(found) for found in speeds.values()]
        colours = ["#1f6feb" if name == "resnet" else "#9aa4af" for name in speeds]
        bars = panel.barh([NAMES[name] for name in speeds], medians, color=colours)
        panel.bar_label(bars, fmt=lambda speed: f"{speed:.1f}" if speed < 100 else f"{speed:.0f}", padding=3)
        panel.set_title(f"{workload.title} (images/s)", loc="left", fontsize=10)
        panel.invert_yaxis()
        panel.set_xticks([])
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*WORKLOADS, "start"], default=[*WORKLOADS, "start"])
    parser.add_argument("--skip", nargs="+", choices=list(NAMES)[1:], default=[], help="peers to leave out")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--avx2", action="store_true", help="limit every side but ONNX Runtime to AVX2")
    shared_photos = BENCH.parent.parent / "shared" / "data" / "imagenet" / "images"
    parser.add_argument("--photos", type=Path, default=shared_photos, help="to calibrate our int8 exports on")
    parser.add_argument("--exports", type=Path, help="keeps our int8 exports for the next run")
    parser.add_argument("--chart", type=Path, help="also draw the medians, into a .svg or .png file")
    options = parser.parse_args()
    if options.avx2:
        os.environ.update(AVX2_ENVIRONMENT)

    print(
        "| Workload | Engine | Images/s: median (range) | Our speed over theirs |\n|---|---|---|---|",
        flush=True,
    )
    results, notes = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        exports = options.exports or Path(scratch)
        for workload in (WORKLOADS[name] for name in options.only if name in WORKLOADS):
            export = int8_export(workload.int8_of, options.photos, exports) if workload.int8_of else None
            results[workload], memory = measure(workload, export, options.rounds, options.skip)
            print_rows(workload, results[workload])
            notes.append(memory_note(workload, memory, list(results[workload])))
    if "start" in options.only:
        flags = ["--use_synthetic_data", "--resnet_size=50", "--image_size=224", "--num_label_classes=1000"]
        flags += ["--batch_size=32", "--micro_batch_size=32", "--device=cpu"]
        seconds = [seconds_to_first_step(flags) for _ in range(options.rounds)]
        notes.append(f"ResNet-50 training: the first step begins {spread(seconds)} s after the start.")
    print("", *notes, sep="\n")
    if options.chart:
        draw_chart(results, options.chart)


if __name__ == "__main__":
    main()
