"""What the benchmarks share."""

import json
import os
import select
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
RESNET = BENCH.parent / "build" / "resnet"
THREADS = len(os.sched_getaffinity(0))

# The peers must neither look for a cloud nor report home.
QUIET_ENVIRONMENT = {
    "NO_GCE_CHECK": "true",
    "TPU_SKIP_MDS_QUERY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "NNCF_CI": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TF_CPP_MIN_LOG_LEVEL": "2",
}
CPU_PEER_ENVIRONMENT = QUIET_ENVIRONMENT | {
    # Keeps freed memory in the process; without it PyTorch loses a third of its speed to page faults.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "40000000000",
    "JAX_PLATFORMS": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
}


class Peer:
    """A worker's process, which stays warm and idle between its turns."""

    def __init__(self, name: str, command: list[str], environment: dict[str, str]) -> None:
        self.name = name
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=os.environ | environment
        )

    def await_ready(self, deadline: float | None = None) -> bool:
        """False if it stopped, or is not warm by that value of time.monotonic()."""
        assert self.process.stdout
        line = None
        while line not in (b"ready\n", b""):
            patience = None if deadline is None else max(0, deadline - time.monotonic())
            line = (
                self.process.stdout.readline()
                if select.select([self.process.stdout], [], [], patience)[0]
                else b""
            )
        return bool(line)

    def read_line(self) -> str:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit(f"{self.name} stopped, with status {self.process.wait()}")
        return line.decode().strip()

    def step_seconds(self, steps: int) -> float:
        assert self.process.stdin
        self.process.stdin.write(b"%d\n" % steps)
        return float(self.read_line())

    def peak_memory(self) -> int:
        """Resident, in bytes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


def run_resnet(*arguments: object, program: Path = RESNET) -> dict[str, Any]:
    done = subprocess.run([str(program), *map(str, arguments), "--json"], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def seconds_to_first_step(flags: list[str]) -> float:
    """From launching `resnet train` until the line that it prints as the first step begins."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        with subprocess.Popen(
            [RESNET, "train", "--model_dir", folder, *flags], stderr=subprocess.PIPE, text=True
        ) as run:
            assert run.stderr
            began = any(line.startswith("Training") for line in run.stderr)
            seconds = time.perf_counter() - start
            run.kill()
    if not began:
        raise SystemExit("resnet train ended before its first step")
    return seconds


def spread(values: list[float], digits: int = 2) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"
