"""Google's services, as emulators on loopback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.serving import free_ports
from support.storage import BUCKET, OBJECTS, Storage, wait_for


@pytest.fixture
def storage(require, monkeypatch, tmp_path):
    require("gcp_storage_emulator")
    [port] = free_ports(1)
    flags = f"start --host 127.0.0.1 --port {port} --in-memory --default-bucket {BUCKET} --quiet"
    emulator = subprocess.Popen([sys.executable, "-m", "gcp_storage_emulator", *flags.split()], cwd=tmp_path)
    proxy = Storage(port)

    def answers():
        try:
            return proxy.forward("GET", OBJECTS)[0] == 200
        except ConnectionError:
            return False

    try:
        wait_for(answers)
        for name, value in (proxy.env | {"RESNET_CACHE_DIR": str(tmp_path / "cache")}).items():
            monkeypatch.setenv(name, value)
        yield proxy
    finally:
        proxy.stop()
        emulator.kill()
        emulator.wait()


@pytest.fixture(scope="session")
def emulator(absent, build_dir):
    program = Path("/usr/lib/google-cloud-sdk/platform/bigtable-emulator/cbtemulator")
    command = [program, "-host=127.0.0.1", "-port=0"]
    if not program.exists():
        if not shutil.which("go") or not Path("/usr/share/gocode/src/cloud.google.com/go/bigtable").exists():
            absent("Bigtable's emulator")
        command = [build_dir / "tests/bigtable_emulator"]
        source = Path(__file__).parents[1] / "support/bigtable_emulator.go"
        offline = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOPROXY": "off", "CGO_ENABLED": "0"}
        subprocess.run(["go", "build", "-o", *command, source], env=os.environ | offline, check=True)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().split()[-1]
        process.kill()


@pytest.fixture
def table(emulator, require, monkeypatch):
    """An empty table, in Google's own client."""
    monkeypatch.setenv("BIGTABLE_EMULATOR_HOST", emulator)
    monkeypatch.setenv("RESNET_CLOUD_TIMEOUT", "2")
    credentials = require("google.auth.credentials").AnonymousCredentials()
    client = require("google.cloud.bigtable").Client("my-project", credentials, admin=True)
    table = client.instance("my-instance").table("imagenet")
    table.create(column_families={"tfexample": None})
    yield table
    table.delete()


@pytest.fixture
def browser(require, shared_data, monkeypatch):
    webdriver = require("selenium.webdriver")
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    monkeypatch.setenv("no_proxy", "*")
    options = webdriver.ChromeOptions()
    options.binary_location = str(shared_data("/usr/bin/chromium"))
    # No name resolves, so the browser reaches nothing but our server.
    flags = (
        "--headless --no-sandbox --disable-dev-shm-usage --no-proxy-server --disable-background-networking"
    )
    for flag in [*flags.split(), "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]:
        options.add_argument(flag)
    with webdriver.Chrome(
        options, webdriver.ChromeService(str(shared_data("/usr/bin/chromedriver")))
    ) as driver:
        yield driver
