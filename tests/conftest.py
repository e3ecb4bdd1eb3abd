"""Fixtures shared by every Python test."""

import importlib
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("RESNET_BUILD", ROOT / "build"))

# The peers must neither look for a cloud nor report home.
os.environ.update(
    NO_GCE_CHECK="true",
    TPU_SKIP_MDS_QUERY="1",
    JAX_PLATFORMS="cpu",
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
    TF_CPP_MIN_LOG_LEVEL="2",
)


def missing(what):
    """Skips the test, or fails it in CI, where everything must be present."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


@pytest.fixture(scope="session")
def build_dir():
    return BUILD


@pytest.fixture(scope="session")
def require():
    """require("tensorflow") imports a package that may not be installed."""

    def load(name):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError:
            missing(f"the Python package {name}")

    return load


@pytest.fixture(scope="session")
def shared_data():
    """shared_data("flowers") is a path in the real data beside the checkout, or at any absolute path."""

    def find(name):
        path = ROOT.parent / "shared" / "data" / name
        if not path.exists():
            missing(path)
        return path

    return find


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the command's caches out of the user's own."""
    os.environ["RESNET_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def resnet():
    """resnet("train", ...) runs the command and checks its exit status; status=None accepts any."""

    def run(*arguments, status=0, program="resnet", env=None, **options):
        done = subprocess.run(
            [BUILD / program, *map(str, arguments)],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=900,
            env={**os.environ, **(env or {})},
            **options,
        )
        assert status is None or done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def weights(resnet):
    """weights(model_dir) is the hash of the model that the commands would use."""
    return lambda *model: json.loads(resnet("info", "--json", "--model_dir", *model).stdout)["weights_sha256"]


@pytest.fixture
def start():
    """start("train", ...) is the command's process, which does not outlive the test."""
    processes = []

    def launch(*arguments):
        command = [BUILD / "resnet", *map(str, arguments)]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield launch
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def our_pixels(resnet, tmp_path):
    """our_pixels("decode", files) is the arrays by path, and the messages for those that were refused."""

    def load(pipeline, files, size=0):
        from safetensors import safe_open

        resnet(tmp_path / "pixels", pipeline, size, *files, program="tests/write_pixels")
        with safe_open(tmp_path / "pixels", "np") as stored:
            return {Path(name): stored.get_tensor(name) for name in stored.keys()}, stored.metadata() or {}

    return load


@pytest.fixture(scope="session")
def xla(resnet):
    """The name of XLA's CPU device, which scripts/build --xla installs."""
    devices = json.loads(resnet("info", "--json").stdout)["devices"]
    if not any(device["name"] == "xla-cpu" and device["available"] for device in devices):
        missing("the device xla-cpu")
    return "xla-cpu"
