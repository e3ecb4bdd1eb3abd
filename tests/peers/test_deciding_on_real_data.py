"""The figures of docs/deciding.md, on real photos with published networks. `pytest -s` prints them."""

import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.data import encoded, result, write
from support.decisions import json_lines

RESNET, DINO = "timm/resnet18.a1_in1k", "facebook/dinov2-small"
SAME_LEAF = [
    (469, 471),
    (758, 759),
    (760, 764),
    (813, 1022),
    (1295, 1296),
    (1352, 1356),
    (1692, 1694),
    (1715, 1722),
]


def problems(resnet, kind, *flags):
    return [
        problem
        for problem in result(resnet("check", "--json", *flags))["problems"]
        if problem["kind"] == kind
    ]


@pytest.mark.parametrize("network, least", [(RESNET, 0.78), (DINO, 0.85)])
def test_several_diseases_of_a_leaf(resnet, shared_data, tmp_path, network, least):
    flags = ["--task=multilabel", "--fine_tune", "--resize_mode=squash", "--pretrained", network]
    scores = result(
        resnet(
            "train",
            "--json",
            "--train_csv",
            shared_data("coffee/leaves.csv"),
            "--model_dir",
            tmp_path,
            *flags,
        )
    )
    print(network, "mean average precision", scores["mean_average_precision"])
    assert scores["mean_average_precision"] >= least


@pytest.mark.parametrize("network", [RESNET, DINO])
def test_changed_labels_are_the_first_suspects(resnet, shared_data, tmp_path, network):
    data, random = shutil.copytree(shared_data("flowers"), tmp_path / "flowers"), np.random.default_rng(10)
    folders, files = sorted(data.glob("train/*")), sorted(data.glob("train/*/*"))
    changed = set()
    for file in random.choice(files, len(files) // 20, replace=False):
        changed.add(str(file.rename(random.choice([f for f in folders if f != file.parent]) / file.name)))
    suspects = [
        p["file"]
        for p in problems(resnet, "suspect_label", "--data_dir", data, "--pretrained", network)
        if p["split"] == "train"
    ]
    found = len(changed & set(suspects[: len(files) // 10]))
    print(
        network,
        f"{found} of {len(changed)} among the first {len(files) // 10} of {len(suspects)} suspects",
    )
    assert found >= 0.9 * len(changed)


@pytest.mark.parametrize("network", [RESNET, DINO])
def test_leaves_that_were_photographed_twice(resnet, shared_data, network):
    pairs = problems(
        resnet,
        "near_duplicate",
        "--train_csv",
        shared_data("coffee/leaves.csv"),
        "--task=multilabel",
        "--resize_mode=squash",
        "--pretrained",
        network,
    )
    numbers = [tuple(sorted(int(Path(pair[key]).stem) for key in ("file", "other"))) for pair in pairs]
    print(
        network,
        [
            (*pair, round(p["similarity"], 2), pair in SAME_LEAF)
            for pair, p in zip(numbers, pairs, strict=True)
        ],
    )
    assert len(set(numbers[:20]) & set(SAME_LEAF)) >= 6


def test_a_flower_model_calls_other_things_unknown(resnet, shared_data, tmp_path):
    # Half of the validation photos calibrate, and the model meets the others only afterwards.
    data = shutil.copytree(shared_data("flowers"), tmp_path / "flowers")
    for file in sorted(data.glob("validation/*/*"))[::2]:
        write(data / "test" / file.parent.name / file.name, file.read_bytes())
        file.unlink()
    resnet("train", "--data_dir", data, "--model_dir", tmp_path / "run", "--pretrained", DINO, "--fine_tune")
    unseen = result(resnet("calibrate", "--json", "--model_dir", tmp_path / "run", "--unknown=0.05"))["test"][
        "after"
    ]

    records = np.frombuffer(
        lzma.open(next(shared_data("cifar10").glob("test_batch*.xz"))).read(200 * 3073), np.uint8
    )
    for number, planes in enumerate(records.reshape(200, 3073)[:, 1:].reshape(200, 3, 32, 32)):
        write(tmp_path / f"cifar/{number}.png", encoded(Image.fromarray(planes.transpose(1, 2, 0)), "PNG"))
    others = {"CIFAR-10": [tmp_path / "cifar"], "leaves": sorted(shared_data("coffee/leaf").iterdir())[::9]}
    shares = {}
    for name, files in others.items():
        shares[name] = np.mean(
            [
                row["unknown"]
                for row in json_lines(resnet("predict", "--json", "--model_dir", tmp_path / "run", *files))
            ]
        )
    print("unknown:", shares, "and flowers", unseen["unknown"] / unseen["examples"])
    assert min(shares.values()) >= 0.95 and 0.01 <= unseen["unknown"] / unseen["examples"] <= 0.1


def test_a_recall_holds_on_the_test_split(resnet, shared_data, tmp_path):
    resnet(
        "train",
        "--data_dir",
        shared_data("coffee/symptom"),
        "--model_dir",
        tmp_path,
        "--pretrained",
        RESNET,
        "--fine_tune",
        "--image_size=96",
    )
    for name in result(resnet("info", "--json", "--model_dir", tmp_path))["class_names"]:
        [chosen] = result(resnet("calibrate", "--json", "--model_dir", tmp_path, "--recall", f"{name}=0.95"))[
            "thresholds"
        ]
        print(chosen)
        assert chosen["validation"]["recall"] >= 0.95
        assert chosen["test"]["recall"] >= chosen["validation"]["recall_interval"][0]
