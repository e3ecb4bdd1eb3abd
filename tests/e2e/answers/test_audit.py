"""`check --pretrained`, with a network of random weights."""

import pytest
from support.data import class_folders, result, write
from support.decisions import leaves
from support.torch_weights import made_up_weights, save_model, timm_config


@pytest.fixture(scope="module")
def check(resnet, tmp_path_factory):
    network = save_model(
        tmp_path_factory.mktemp("network") / "model", made_up_weights(filters=16), timm_config()
    )

    def problems(data, *flags, **options):
        found = result(
            resnet("check", "--json", "--pretrained", network, "--data_dir", data, *flags, **options)
        )
        return {
            kind: [p for p in found["problems"] if p["kind"] == kind]
            for kind in ("suspect_label", "near_duplicate")
        }

    return problems


def test_wrong_labels_are_listed_and_no_file_changes(check, tmp_path):
    class_folders(tmp_path / "train", 20)
    class_folders(tmp_path / "val", 5, first=100)
    moved = [
        (tmp_path / "train/red/3.jpg").rename(tmp_path / "train/blue/was-red.jpg"),
        (tmp_path / "val/green/101.jpg").rename(tmp_path / "val/red/was-green.jpg"),
    ]
    write(tmp_path / "train/blue/0.jpg", b"damaged")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    suspects = check(tmp_path, status=1)["suspect_label"]
    assert {(p["file"], *p["labels"], *p["answer"]) for p in suspects} == {
        (str(moved[0]), "blue", "red"),
        (str(moved[1]), "red", "green"),
    }
    assert suspects[0]["probability"] <= suspects[1]["probability"] < 0.3
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_a_resize_mode_changes_what_the_network_sees(check, tmp_path):
    class_folders(tmp_path / "train", 20)
    (tmp_path / "train/red/3.jpg").rename(tmp_path / "train/blue/was-red.jpg")
    cropped, padded = (check(tmp_path, *flags)["suspect_label"][0] for flags in ([], ["--resize_mode=pad"]))
    assert cropped["file"] == padded["file"] and cropped["probability"] != padded["probability"]


def test_a_wrong_one_of_several_labels_comes_first(check, tmp_path):
    leaves(tmp_path, spread=0)
    listed = (tmp_path / "leaves.csv").read_text()
    (tmp_path / "leaves.csv").write_text(listed.replace("\n9.png,1,0,0", "\n9.png,1,1,1"))
    first = check(tmp_path, "--task=multilabel")["suspect_label"][0]
    assert (first["file"], first["answer"]) == (str(tmp_path / "9.png"), ["miner"])


def test_copies_across_splits_come_first(check, tmp_path):
    class_folders(tmp_path / "train", 4)
    class_folders(tmp_path / "val", 2, first=100)
    for copy in ("val/red/copy.jpg", "train/red/copy.jpg"):
        write(tmp_path / copy, (tmp_path / "train/red/1.jpg").read_bytes() + copy.encode())
    pairs = check(tmp_path)["near_duplicate"]
    assert pairs[0]["file"] == str(tmp_path / "val/red/copy.jpg") and pairs[0]["similarity"] == pytest.approx(
        1
    )
    crosses = [pair["split"] != pair["other_split"] for pair in pairs]
    assert crosses == sorted(crosses, reverse=True) and not crosses[-1]


def test_the_page_needs_a_network_and_a_name_of_its_own(resnet, tmp_path):
    assert (
        ".html"
        in resnet("check", "--data_dir", tmp_path, "--pretrained=a/b", "--report=1.jpg", status=2).stderr
    )
    assert (
        "--pretrained"
        in resnet("check", "--data_dir", tmp_path, "--report", tmp_path / "page.html", status=2).stderr
    )
