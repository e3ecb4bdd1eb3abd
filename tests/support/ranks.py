"""Jobs of several ranks, under Open MPI on this machine."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe"]
LOOPBACK_ONLY = "--mca oob_tcp_if_include lo --mca btl self,vader --mca pml ob1".split()


def has_mpi(resnet):
    return shutil.which("mpirun") and "with MPI" in resnet("--version").stdout


class Job:
    """Each of `commands` is one rank's."""

    def __init__(self, log, commands, launcher=(*MPIRUN, *LOOPBACK_ONLY), env=None):
        self.log = log
        ranks = [word for command in commands for word in [":", "-n", "1", *map(str, command)]]
        with log.open("w") as stream:
            self.process = subprocess.Popen(
                [*launcher, *ranks[1:]],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stream,
                text=True,
                env=os.environ | (env or {}),
            )

    @property
    def stderr(self):
        return self.log.read_text(errors="replace")

    def finish(self, status=0):
        """status=None accepts any failure."""
        self.stdout = self.process.communicate(timeout=300)[0]
        code = self.process.returncode
        assert code != 0 if status is None else code == status, self.stderr
        return self

    def wait_for(self, path):
        deadline = time.monotonic() + 120
        while not path.exists():
            assert self.process.poll() is None and time.monotonic() < deadline, self.stderr
            time.sleep(0.002)

    def pids(self):
        """By rank."""
        found = {}
        for pid in Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split():
            rank = re.search(rb"OMPI_COMM_WORLD_RANK=(\d+)", Path(f"/proc/{pid}/environ").read_bytes())
            found[int(rank[1])] = int(pid)
        return found

    def stop(self):
        self.process.terminate()
        self.process.wait(60)


def largest_difference(first, second):
    """Between two checkpoints, over every variable and optimiser slot."""
    a, b = load_file(first), load_file(second)
    assert a.keys() == b.keys()
    return max(np.abs(a[name] - b[name]).max() for name in a)
