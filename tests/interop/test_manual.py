"""Runs the commands and the Python of the README and the manual, on tiny data and with short training."""

import os
import pickle
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
import pytest
from support import layouts
from support.containers import tar_bytes, tfds_record
from support.data import COLOURS, cifar10_folder, class_folders, idx_folder, list_rows, split_folders, write
from support.decisions import leaves, overlapping_folders
from support.measuring import factory, save_rows, swatches
from support.networks import LARGE, offline_hub
from support.serving import free_ports
from support.siglip import save_whole_siglip

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_RUN = {
    "scripts/(quickstart|test)|cmake |sudo |pip install ": "they build, as CI and scripts/check-packages do",
    "gcloud |docker |sbatch ": "they need a cloud or a cluster, and are marked as not run",
    "resnet download ": "it needs the real archive; test_download.py uses a mirror",
    "tensorboard ": "test_tensorboard.py reads the events with it",
}
# A command that begins with its data is left to choose a network.
# Later flags win. --width would contradict pretrained weights, other families and custom models.
SHORT = """#!/bin/bash
more=()
if [[ $1 == train && $2 == -* ]]; then
  more=(--max_train_steps 1 --batch_size 4 --dtype fp32 --device cpu)
  [[ $0 != */resnet || $* == *pretrained* || $* == *"--model "* ]] || more+=(--width 0.125)
fi
exec {program} "$@" "${{more[@]}}"
"""


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [line.split("  #")[0] for line in lines if line and not re.match("|".join(["#", *NOT_RUN]), line)]


def python_of(page):
    """One program, since a snippet may use what those above it made."""
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
    return "\n".join(block for block in blocks if "import datasets" not in block)  # tests/peers runs that one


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
    batch = {"data": np.zeros((2, 3 * 32 * 32), np.uint8), "labels": [0, 1]}
    write(desk / "data_batch_1", pickle.dumps(batch))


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


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) or python_of(page)], ids=lambda page: page.stem
)
def test_the_commands_run(page, desk, resnet, exported, package, hub_of_resnet18, request):
    lines = commands(page)
    for fixture, sign in {"storage": "gs://", "table": "bigtable", "mpirun": "mpirun"}.items():
        if any(sign in line for line in lines):
            request.getfixturevalue(fixture)
    if page.stem == "data":
        add_layouts(desk)
    if page.stem == "deciding":
        leaves(desk / "leaves")
        overlapping_folders(desk / "parts", {"good": COLOURS["green"], "cracked": COLOURS["red"]})
    hub = hub_of_resnet18
    if page.stem == "serving":
        shutil.copytree(exported / "run", desk / "run")
    if page.stem == "export":
        tuning = ["--pretrained", hub.name, "--fine_tune", "--data_dir", desk / "photos"]
        class_folders(desk / "photos/train", 20, first=1000)
        resnet("train", *tuning, "--model_dir", desk / "run", env=hub.env)
    if page.stem in ("README", "tutorial", "python", "choosing"):
        hub.name = "facebook/dinov2-small"
    env = os.environ | hub.env | {"PATH": f"{desk}/build:{os.environ['PATH']}"}
    if page.stem in ("names", "labelling"):
        env |= offline_hub(desk / "hf", {LARGE: save_whole_siglip})
    if page.stem in ("numbers", "anomalies"):
        env |= offline_hub(desk / "hf")
        factory(desk / "washers")
        levels = [{"file": row["file"], "level": row["weight"]} for row in swatches(desk / "tanks", 40)]
        save_rows(desk / "tanks/labels.csv", levels)
    if page.stem == "names":
        kinds = ["daisy", "dandelion", "roses", "sunflowers", "tulips"]
        class_folders(desk / "flowers", 2, colours={kind: (40 * i, 99, 99) for i, kind in enumerate(kinds)})
        (desk / "classes.txt").write_text("healthy: a green leaf\nrust: orange spots\n")
    env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    env |= {"OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_btl": "self,vader"}
    port, grpc_port = free_ports(2)
    for line in lines:
        line = line.replace("8501", str(port)).replace("curl ", "curl --fail ")
        if " serve " in line:
            command = f"exec {line} --rest_api_port {port} --port {grpc_port}"
            server = subprocess.Popen(
                command, shell=True, cwd=desk, env=env, stderr=subprocess.PIPE, text=True
            )
            request.addfinalizer(
                lambda server=server: (server.send_signal(signal.SIGKILL), server.communicate())
            )
            assert any("--data-binary" in message for message in server.stderr), line
        elif " label " in line and "--next" not in line:
            pipes = {"stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen(f"exec {line}", shell=True, cwd=desk, env=env, **pipes) as labelling:
                address = labelling.stdout.readline()
                labelling.terminate()
            assert address.startswith("http://127.0.0.1:"), line
        else:
            done = subprocess.run(
                line, shell=True, cwd=desk, env=env, capture_output=True, text=True, timeout=300
            )
            assert done.returncode == 0, f"{line}\n{done.stderr}"
    program = python_of(page).replace("8501", str(port)).replace("8500", str(grpc_port))
    done = subprocess.run([sys.executable, "-c", program], cwd=desk, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    if page.stem == "export":
        # The page's way to read a photo must be the model's.
        label, probability = done.stdout.splitlines()[0].split()
        [answer] = package.load(desk / "export").predict(desk / "photo.jpg")
        assert (label, float(probability)) == (answer.label, pytest.approx(answer.probability, abs=1e-4))
    if page.stem == "python":
        write(desk / "snippets.py", program.encode())
        checked = subprocess.run([sys.executable, "-m", "mypy", "snippets.py"], cwd=desk, capture_output=True)
        assert checked.returncode == 0, checked.stdout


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
