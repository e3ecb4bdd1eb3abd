"""Fixtures shared by every Python test."""

import importlib
import json
import os
import subprocess
from pathlib import Path

import pytest
from support.data import TINY, split_folders
from support.hub import Hub
from support.processes import adopt_orphans, hear_hangups, kill_descendants
from support.ranks import Job, has_mpi
from support.serving import Server
from support.torch_weights import made_up_weights, probabilities_by_class, save_model, timm_config

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("RESNET_BUILD", ROOT / "build"))

# The peers must neither look for a cloud nor report home.
os.environ.update(
    NO_GCE_CHECK="true",
    CLOUDSDK_CONFIG="/nonexistent",
    GCE_METADATA_HOST="",
    GOOGLE_APPLICATION_CREDENTIALS="",
    STORAGE_EMULATOR_HOST="127.0.0.1:1",
    BIGTABLE_EMULATOR_HOST="127.0.0.1:1",
    TPU_SKIP_MDS_QUERY="1",
    JAX_PLATFORMS="cpu",
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
    TF_CPP_MIN_LOG_LEVEL="2",
)
# Else grpcio restarts its threads in a child forked for `preexec_fn`, and they abort it before it can exec.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
# So that --dtype auto gives the same results on any processor.
os.environ.setdefault("RESNET_CPU_BF16", "off")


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
def no_process_outlives_the_run():
    """A test that passes its deadline is cut off anywhere, perhaps before it could stop what it started."""
    adopt_orphans()
    yield
    kill_descendants()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the command's caches out of the user's own."""
    os.environ["RESNET_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def resnet():
    """resnet("train", ...) runs the command and checks its exit status; status=None accepts any."""

    def run(*arguments, status=0, program="resnet", env=None, prefix=(), **options):
        done = subprocess.run(
            [*prefix, BUILD / program, *map(str, arguments)],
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
def package():
    """The Python package, for child processes too. RESNET_TEST_PACKAGE names another's folder."""
    folder = os.environ.get("RESNET_TEST_PACKAGE", str(BUILD / "python"))
    if not Path(folder, "resnet/settings.py").exists():
        missing("the Python package, which scripts/build --tests builds,")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
        yield importlib.import_module("resnet")


@pytest.fixture
def hub(tmp_path):
    """A hub on loopback that has made-up weights."""
    hub = Hub(save_model(tmp_path / "served", made_up_weights(), timm_config()), tmp_path / "hf home")
    yield hub
    hub.stop()


@pytest.fixture
def hub_of_resnet18(hub):
    hub.name = "timm/resnet18.a1_in1k"
    return hub


@pytest.fixture(scope="session")
def weights(resnet):
    """weights(model_dir) is the hash of the model that the commands would use."""
    return lambda *model: json.loads(resnet("info", "--json", "--model_dir", *model).stdout)["weights_sha256"]


@pytest.fixture
def start():
    """start("train", ...) is the command's process, which does not outlive the test."""
    processes = []

    def launch(*arguments, env=None):
        command = [BUILD / "resnet", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(
            subprocess.Popen(command, **pipes, env=os.environ | (env or {}), preexec_fn=hear_hangups)
        )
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


@pytest.fixture(scope="session")
def exported(resnet, tmp_path_factory):
    """A folder with data/, its run/, and export/ with one version. A class has an awkward name."""
    root = tmp_path_factory.mktemp("exported")
    for folder in list(split_folders(root / "data").glob("*/red")):
        folder.rename(folder.with_name('<b>"rosé"'))
    folders = ["--data_dir", root / "data", "--model_dir", root / "run", "--export_dir", root / "export"]
    resnet("train", *folders, "--train_steps", 30, *TINY)
    return root


@pytest.fixture
def serve(exported, tmp_path):
    """serve("--flag", ...) is a Server of `exported` or `base`. RESNET_TEST_SERVER names another build."""
    servers = []

    def launch(*flags, base=exported / "export", env=None, **options):
        program = os.environ.get("RESNET_TEST_SERVER", BUILD / "resnet")
        flags = [*(["--model_base_path", base] if base else []), *flags]
        servers.append(Server(program, tmp_path / f"server{len(servers)}.log", flags, env, **options))
        return servers[-1]

    yield launch
    for server in servers:
        server.stop()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """The flags for TLS, with a certificate for 127.0.0.1 as the second."""
    key, public = (tmp_path_factory.mktemp("tls") / name for name in ("key.pem", "certificate.pem"))
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", public], check=True, capture_output=True)
    return ["--tls_certificate_file", public, "--tls_key_file", key]


@pytest.fixture
def mpirun(resnet, tmp_path):
    """mpirun(2, "train", ...) is a running Job. `each` adds flags to each rank in turn."""
    if not has_mpi(resnet):
        missing("MPI")
    jobs = []

    def launch(ranks, *arguments, each=None, program="resnet", **options):
        commands = [[BUILD / program, *arguments, *own] for own in each or [[]] * ranks]
        jobs.append(Job(tmp_path / f"job{len(jobs)}.log", commands, **options))
        return jobs[-1]

    yield launch
    for job in jobs:
        job.stop()


@pytest.fixture(scope="session")
def absent():
    """absent("a thing") skips the test, or fails it in CI."""
    return missing


@pytest.fixture(scope="module")
def photos(exported):
    """One of each class of the exported model, in the order of its classes."""
    return sorted(exported.glob("data/val/*/100.jpg"))


@pytest.fixture(scope="module")
def expected(resnet, exported, photos):
    return probabilities_by_class(
        resnet("predict", "--json", "--model_dir", exported / "run", *photos).stdout
    )
