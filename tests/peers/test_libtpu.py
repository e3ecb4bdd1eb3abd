"""The TPU compiler accepts ResNet-50's step. It runs with no network, and needs no TPU."""

import json
import os
import subprocess

import pytest


@pytest.mark.parametrize(("topology", "devices", "gibibytes"), [("v4:2x2x1", 4, 32), ("v5e:2x4", 8, 16)])
def test_bf16_at_batch_1024_compiles_and_fits(build_dir, topology, devices, gibibytes):
    libtpu = os.environ.get("RESNET_TEST_LIBTPU")
    if not libtpu:
        pytest.skip("RESNET_TEST_LIBTPU names no libtpu.so; scripts/check-peers sets it")
    isolated = ["unshare", "--net"] + (["--map-root-user"] if os.geteuid() else [])
    command = [build_dir / "tests/tpu_compile", libtpu, topology, str(devices)]
    need = json.loads(subprocess.run([*isolated, *command], check=True, stdout=subprocess.PIPE).stdout)
    print(f"\n{topology}: {need['total'] / 2**30:.2f} GiB on each device, {need}")
    # The weights and their momentum alone take 0.19 GiB.
    assert 0.19 < need["total"] / 2**30 < gibibytes
