"""Times `resnet bench` and its peers in turns on the same cores, and divides by the fastest peer.

Each peer runs in every precision that it offers and that the processor has instructions for.
"""

import argparse
import os
import tempfile
from pathlib import Path

from common import BENCH, RESNET, seconds_to_first_step, spread
from compare_report import draw_chart, memory_note, print_summary, print_table_headings, print_table_rows
from compare_rounds import Build, measure
from compare_variants import NAMES, Variant, emulated_precisions, variants_of
from compare_workloads import WORKLOADS, Workload, workloads_of

AVX2_ENVIRONMENT = {
    "RESNET_CPU_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=[*WORKLOADS, "start"], help="by default all, or none with --network")
    add("--network", nargs="+", default=[], help="timm's names, to train at batch 16 and infer at batch 1")
    add("--image_size", nargs="+", type=int, default=[None], help="for each --network")
    add("--skip", nargs="+", choices=[*NAMES, "all"], default=[], help="peers to leave out")
    add(
        "--against", type=Path, metavar="PATH", help="another build of resnet, to time in fp32; it is no peer"
    )
    add("--rounds", type=int, default=5)
    add("--avx2", action="store_true", help="limit every side but ONNX Runtime to AVX2")
    add("--all_precisions", action="store_true", help="run the peers in bf16 and fp16 on any processor")
    shared_photos = BENCH.parent.parent / "shared" / "data" / "imagenet" / "images"
    add("--photos", type=Path, default=shared_photos, help="to calibrate our int8 exports on")
    add("--exports", type=Path, help="keeps the int8 exports for the next run of the same builds")
    add("--chart", type=Path, help="also draw the medians, into a .svg or .png file")
    options = parser.parse_args()
    if options.image_size != [None] and not options.network:
        parser.error("--image_size needs --network")
    if any(name.isdigit() for name in options.network):  # our network of a depth changes with the image size
        parser.error("--network takes timm's names, such as resnet34, and no depths")
    if options.against and not options.against.is_file():
        parser.error(f"--against: {options.against} is not a file")
    options.only = options.only or ([] if options.network else [*WORKLOADS, "start"])
    return options


def choose_variants(
    workload: Workload, options: argparse.Namespace, left_out: dict[str, str]
) -> list[Variant]:
    """Adds the others to `left_out`, each with the reason."""
    emulated = {} if options.all_precisions else emulated_precisions(options.avx2)
    chosen = []
    for variant in variants_of(workload):
        if variant.peer in options.skip or "all" in options.skip:
            left_out[variant.peer] = "--skip says so"
        elif variant.precision in emulated:
            left_out[f"{variant.peer} in {variant.precision}"] = emulated[variant.precision]
        else:
            chosen.append(variant)
    return chosen


def start_note(rounds: int) -> str:
    flags = ["--use_synthetic_data", "--resnet_size=50", "--image_size=224", "--num_label_classes=1000"]
    flags += ["--batch_size=32", "--micro_batch_size=32", "--device=cpu"]
    seconds = [seconds_to_first_step(flags) for _ in range(rounds)]
    return f"ResNet-50 training: the first step begins {spread(seconds)} s after the start."


def main() -> None:
    options = parse_arguments()
    if options.avx2:
        os.environ.update(AVX2_ENVIRONMENT)
    workloads = [WORKLOADS[name] for name in options.only if name in WORKLOADS]
    for network in options.network:
        for size in options.image_size:
            workloads += workloads_of(network, size)

    print_table_headings()
    results, left_out = [], dict[str, str]()
    with tempfile.TemporaryDirectory() as scratch:
        exports = options.exports or Path(scratch)
        ours = Build(RESNET, exports, options.photos)
        other = options.against and Build(options.against.absolute(), exports / "against", options.photos)
        for workload in workloads:
            variants = choose_variants(workload, options, left_out)
            results.append(measure(workload, variants, ours, other, options.rounds))
            print_table_rows(results[-1])
    notes = [f"Left out: {what}, since {reason}." for what, reason in left_out.items()]
    notes += map(memory_note, results)
    if "start" in options.only:
        notes.append(start_note(options.rounds))
    print("", *notes, "", sep="\n")
    if results:
        print_summary(results)
        if options.chart:
            draw_chart(results, options.chart)


if __name__ == "__main__":
    main()
