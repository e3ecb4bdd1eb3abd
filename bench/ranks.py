"""Two ranks, which split the cores, in turns with one process that has them all."""

import argparse
import json
import subprocess

from common import RESNET, spread

STEP = [
    str(RESNET),
    "bench",
    "--json",
    "--resnet_size=50",
    "--batch_size=32",
    "--steps=3",
    "--warmup_steps=1",
]
LAUNCHERS = {"one process": [], "two ranks": ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]}


def speed(launcher: list[str]) -> float:
    return json.loads(subprocess.run(launcher + STEP, capture_output=True, check=True).stdout)[
        "images_per_second"
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/ranks", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = [
        {name: speed(words) for name, words in LAUNCHERS.items()} for _ in range(parser.parse_args().rounds)
    ]
    for name in LAUNCHERS:
        print(f"{name}: {spread([each[name] for each in rounds])} images/s")
    print(f"ratio: {spread([each['two ranks'] / each['one process'] for each in rounds])}")


if __name__ == "__main__":
    main()
