"""Keeps the processes that tests start under their control."""

import contextlib
import ctypes
import os
import signal
from pathlib import Path

import psutil

PR_SET_CHILD_SUBREAPER = 36


def hear_hangups():
    """For `preexec_fn`. Under nohup a child inherits that SIGHUP is ignored, and resnet respects that."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def is_saving(process, folder):
    """Whether it has a file open below `folder` that has not got its name yet."""
    with contextlib.suppress(OSError):
        for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
            target = os.readlink(descriptor)
            if target.startswith(f"{folder}/") and (target.endswith("(deleted)") or "unfinished" in target):
                return True
    return False


def adopt_orphans():
    """A process whose parent dies, as under a killed shell or mpirun, then stays among our descendants."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def kill_descendants():
    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(descendants, timeout=60)
