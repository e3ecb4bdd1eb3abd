"""Runs the commands that the README and the manual show, on tiny data and with short training."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path
from random import Random

import pytest
from support import layouts
from support.containers import tar_bytes, tfds_record
from support.data import COLOURS, cifar10_folder, class_folders, idx_folder, list_rows, split_folders, write
from support.decisions import leaves, overlapping_folders
from support.hub import Hub
from support.serving import free_ports
from support.torch_weights import made_up_weights, save_model, timm_config

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_RUN = {
    "scripts/(quickstart|test)|cmake |sudo ": "they build, as CI and scripts/check-packages do",
    "gcloud |docker |sbatch ": "they need a cloud or a cluster, and are marked as not run",
    "resnet download ": "it needs the real archive; test_download.py uses a mirror",
    "tensorboard ": "test_tensorboard.py reads the events with it",
}
# Later flags win. --width would contradict pretrained weights, other families and custom models.
SHORT = """#!/bin/bash
more=()
if [[ $1 == train ]]; then
  more=(--max_train_steps 1 --batch_size 4 --dtype fp32 --device cpu)
  [[ $0 != */resnet || $* == *pretrained* || $* == *"--model "* ]] || more+=(--width 0.125)
fi
exec {program} "$@" "${{more[@]}}"
"""


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [line.split("  #")[0] for line in lines if line and not re.match("|".join(["#", *NOT_RUN]), line)]


LAYOUTS = {
    "scenes/archive": layouts.doubled_folders,
    "tiny-imagenet": layouts.tiny_imagenet,
    "hugging-face": layouts.hugging_face,
    "roboflow": layouts.roboflow,
    "kaggle": layouts.kaggle,
    "label-studio": layouts.label_studio,
    "caffe": layouts.caffe,
    "skin": layouts.split_column,
    "scans": layouts.class_folders,
}


def add_layouts(desk):
    random = Random(0)
    data = layouts.examples(random)
    for name, layout in LAYOUTS.items():
        layout(desk / name, data, random)
    shutil.make_archive(desk / "photos", "zip", desk / "photos")
    idx_folder(desk / "mnist", compress=True)
    records = [tfds_record(example.content, number % 3) for number, example in enumerate(data)]
    write(desk / "tfds/3.0.1/trees-train.tfrecord-00000-of-00001", b"".join(records))
    samples = {e.file: e.content for e in data} | {f"{e.name}.cls": e.label.encode() for e in data}
    write(desk / "trees/trees-train-000000.tar", tar_bytes(samples))


@pytest.fixture
def desk(resnet, build_dir, exported, tmp_path):
    """A folder with what the pages speak of."""
    desk = tmp_path / "desk"
    photos = split_folders(desk / "photos")
    class_folders(desk / "new-photos", 1)
    cifar10_folder(desk / "cifar")
    shutil.copy(photos / "val/red/100.jpg", desk / "photo.jpg")
    resnet("convert", "--data_dir", photos, "--output_dir", desk / "imagenet")
    for name, folder in (("train", "train"), ("validation", "val")):
        (desk / f"{name}.csv").write_text("".join(f"{p},{c}\n" for p, c in list_rows(photos / folder, desk)))
    (desk / "labels.txt").write_text("red\ngreen\nblue\n")
    for name in ("resnet", "examples/flowers", "examples/embed"):
        write(desk / "build" / name, SHORT.format(program=shlex.quote(str(build_dir / name))).encode()).chmod(
            0o755
        )
    shutil.copytree(ROOT / "examples", desk / "examples")
    return desk


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem)
def test_the_commands_run(page, desk, exported, request, tmp_path):
    lines = commands(page)
    for fixture, sign in {"storage": "gs://", "table": "bigtable", "mpirun": "mpirun"}.items():
        if any(sign in line for line in lines):
            request.getfixturevalue(fixture)
    if page.stem == "data":
        add_layouts(desk)
    if page.stem == "deciding":
        leaves(desk / "leaves")
        overlapping_folders(desk / "parts", {"good": COLOURS["green"], "cracked": COLOURS["red"]})
    if page.stem == "serving":
        shutil.copytree(exported / "run", desk / "run")
        class_folders(desk / "new-photos", 20, first=1)
    hub = Hub(save_model(tmp_path / "served", made_up_weights(), timm_config()), tmp_path / "hub")
    hub.name = "timm/resnet18.a1_in1k"
    request.addfinalizer(hub.stop)
    env = os.environ | hub.env | {"PATH": f"{desk}/build:{os.environ['PATH']}"}
    env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    env |= {"OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_btl": "self,vader"}
    [port] = free_ports(1)
    for line in lines:
        line = line.replace("8501", str(port)).replace("curl ", "curl --fail ")
        if " serve " in line:
            command = f"exec {line} --rest_api_port {port} --port 0"
            server = subprocess.Popen(
                command, shell=True, cwd=desk, env=env, stderr=subprocess.PIPE, text=True
            )
            request.addfinalizer(
                lambda server=server: (server.send_signal(signal.SIGKILL), server.communicate())
            )
            assert any("--data-binary" in message for message in server.stderr), line
        else:
            done = subprocess.run(
                line, shell=True, cwd=desk, env=env, capture_output=True, text=True, timeout=300
            )
            assert done.returncode == 0, f"{line}\n{done.stderr}"


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
                assert anchor in [
                    re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles
                ], anchor
