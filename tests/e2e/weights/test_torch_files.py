"""Weights as torch.save writes them: .pth, .pt, .bin and .ckpt."""

import io
import json
import os
import pickle
import struct
import zipfile
from argparse import Namespace
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest
from support.containers import tar_bytes, zip_bytes
from support.torch_files import Call, Global, Storage, View, state_dict, torch_plain, torch_zip
from support.torch_weights import made_up_weights, probabilities_by_class, save_model, timm_config

WEIGHTS = made_up_weights()
OTHER_WEIGHTS = {name: value + 1 for name, value in WEIGHTS.items()}
both_formats = pytest.mark.parametrize("encode", [torch_zip, torch_plain])


def digest(resnet, source):
    return json.loads(resnet("info", "--json", "--pretrained", source).stdout)["weights_sha256"]


@pytest.fixture(scope="module")
def expected(resnet, tmp_path_factory):
    return digest(resnet, save_model(tmp_path_factory.mktemp("twin"), WEIGHTS))


@pytest.fixture
def loads(resnet, expected, tmp_path):
    """Checks that a file gives WEIGHTS, and returns the notices."""

    def check(content):
        (tmp_path / "m.pth").write_bytes(content)
        done = resnet("info", "--json", "--pretrained", tmp_path / "m.pth")
        assert json.loads(done.stdout)["weights_sha256"] == expected
        return done.stderr

    return check


@pytest.fixture
def refusal(resnet, tmp_path):
    def message(content):
        (tmp_path / "m.pth").write_bytes(content)
        text = resnet("info", "--pretrained", tmp_path / "m.pth", status=1).stderr
        assert f"{tmp_path / 'm.pth'}: " in text
        return text

    return message


@pytest.mark.parametrize("case", ["bin_folder", "pth_module_prefix", "safetensors_sequential_head"])
def test_the_shared_cases(resnet, shared_data, case):
    folder = shared_data(f"cases/weights_{case}")
    names = json.loads((folder / "expected.json").read_text())
    ours, twin = (
        resnet(
            "predict", "--pretrained", folder / names[key], "--json", "--top_k", 1000, folder / names["image"]
        )
        for key in ("weights", "twin")
    )
    np.testing.assert_array_equal(probabilities_by_class(ours.stdout), probabilities_by_class(twin.stdout))


@both_formats
@pytest.mark.parametrize("protocol", [1, 2, 4, 5])
def test_a_training_checkpoint_gives_its_weights(loads, encode, protocol):
    moments = {0: {"step": 3, "exp_avg": View.of(np.ones(3, np.int8))}}
    checkpoint = {
        "epoch": 2**70,
        "best": View.of(np.float32(0.9)),
        "optimizer": {"state": moments, "param_groups": [{"lr": 0.1, "betas": (0.9, 0.99)}]},
        "schedule": {"milestones": Counter([30, 60])},
        "args": Namespace(
            data=Path("photos"), seen={1, 2}, loss=np.float64(0.3), mean=np.ones(3), raw=b"\xff"
        ),
        "hyper_parameters": {"optimizer": Global("torch.optim.adam", "Adam")},
        "state_dict": state_dict(WEIGHTS, "model.module."),
    }
    loads(encode(checkpoint, protocol))


@both_formats
def test_tensors_may_be_strided_views_of_one_storage(loads, encode):
    views, pieces = OrderedDict(), [np.zeros(5, np.float32)]
    storage = Storage(pieces[0])
    for name, value in WEIGHTS.items():
        transposed = View.of(np.asfortranarray(value))
        strides = tuple(2 * stride for stride in transposed.strides)
        views[name] = View(storage, sum(map(len, pieces)), value.shape, strides)
        pieces.append(
            np.stack([transposed.storage.values, np.full(value.size, np.nan, np.float32)], 1).ravel()
        )
    storage.values = np.concatenate(pieces)
    loads(encode(views))


def test_a_file_may_lack_its_crcs_but_not_fail_them(loads, refusal):
    content = torch_zip(state_dict(WEIGHTS))
    bias = WEIGHTS["fc.bias"].tobytes()
    assert "CRC" in refusal(content.replace(bias, bias[::-1]))
    for entry in zipfile.ZipFile(io.BytesIO(content)).infolist():
        content = content.replace(struct.pack("<I", entry.CRC), bytes(4))
    loads(content)


def test_python_2_gave_an_ordered_dict_its_entries_as_pairs(loads):
    pairs = [list(entry) for entry in state_dict(WEIGHTS).items()]
    loads(torch_plain(Call(Global("collections", "OrderedDict"), (pairs,))))


def test_the_moving_average_is_preferred_aloud(loads):
    saved = {"state_dict": state_dict(OTHER_WEIGHTS), "state_dict_ema": state_dict(WEIGHTS)}
    assert "'state_dict_ema' and 'state_dict'; taking the first" in loads(torch_zip(saved))


def test_any_key_will_do_unless_there_are_several(loads, refusal):
    loads(torch_zip({"net": state_dict(WEIGHTS), "epoch": 1}))
    saved = {"student": state_dict(WEIGHTS), "teacher": state_dict(OTHER_WEIGHTS)}
    assert "each of 'student', 'teacher'" in refusal(torch_zip(saved))


def test_beside_the_network_only_a_loss_or_a_head_may_have_tensors(loads, refusal):
    network, three = state_dict(WEIGHTS, "model."), View.of(np.ones(3, np.float32))
    assert "belongs to the loss" in loads(torch_zip({"state_dict": network | {"criterion.weight": three}}))
    assert "'mean'" in refusal(torch_zip({"state_dict": network | {"mean": three}}))


def with_head(module):
    return state_dict({name.replace("fc.", module + "."): value for name, value in WEIGHTS.items()})


def test_a_classifier_in_a_sequential_is_taken_aloud(loads):
    assert "'fc.1' is taken for the whole classifier" in loads(torch_zip(with_head("fc.1")))


@pytest.mark.parametrize(
    "body, head",
    [
        ("backbone", "head.fc"),
        ("encoder", "fc"),
        ("module.encoder", "module.classifier.1"),
        ("backbone.model", "head"),
    ],
)
def test_the_body_may_be_a_module_beside_its_classifier(loads, body, head):
    def renamed(name):
        return head + name.removeprefix("fc") if name.startswith("fc.") else f"{body}.{name}"

    loads(torch_zip(state_dict({renamed(name): value for name, value in WEIGHTS.items()})))


def test_a_resnets_children_may_be_numbered_by_a_sequential(loads):
    children = ["conv1", "bn1", "relu", "maxpool", "layer1", "layer2", "layer3", "layer4"]

    def renamed(name):
        child, rest = name.split(".", 1)
        return name if child == "fc" else f"backbone.{children.index(child)}.{rest}"

    loads(torch_zip(state_dict({renamed(name): value for name, value in WEIGHTS.items()})))


def test_class_to_idx_names_the_classes(resnet, refusal, tmp_path):
    def names_of(saved):
        (tmp_path / "m.pth").write_bytes(torch_zip(saved))
        return json.loads(resnet("info", "--json", "--pretrained", tmp_path / "m.pth").stdout)["class_names"]

    names = ["1", "10", "2", "daisy", "rosé", "b", "a"]
    classes = {"class_to_idx": {name: names.index(name) for name in sorted(names)}}
    checkpoint = {"state_dict": state_dict(WEIGHTS)}
    assert names_of(checkpoint | classes) == names_of(state_dict(WEIGHTS) | classes) == names
    for unfit in ({"a": 0, "b": 1}, dict.fromkeys(names, 0), dict.fromkeys(names, -1), None):
        assert names_of(checkpoint | {"class_to_idx": unfit}) == list("0123456")

    (tmp_path / "config.json").write_text(json.dumps(timm_config(label_names=list("ABCDEFG"))))
    assert names_of(checkpoint | classes) == list("ABCDEFG")
    (tmp_path / "config.json").write_text(json.dumps(timm_config(label_names=sorted(names))))
    assert "different orders" in refusal(torch_zip(checkpoint | classes))


def test_a_checkpoint_that_names_a_lookalike_is_not_taken_for_a_plain_resnet(loads, refusal):
    checkpoint = {"state_dict": state_dict(WEIGHTS)}
    for name in ("resnet18", "my net", 18):
        loads(torch_zip(checkpoint | {"arch": name}))
    assert '"architecture": "resnetblur18"' in refusal(torch_zip(checkpoint | {"arch": "resnetblur18"}))


def test_a_folder_gives_its_one_file(resnet, expected, tmp_path):
    (tmp_path / "epoch=3.ckpt").write_bytes(torch_zip({"state_dict": state_dict(WEIGHTS)}))
    assert digest(resnet, tmp_path) == expected
    (tmp_path / "optimizer.pt").write_bytes(torch_zip({}))
    assert "holds 2 files of weights" in resnet("info", "--pretrained", tmp_path, status=1).stderr
    (tmp_path / "pytorch_model.bin").write_bytes(torch_zip(state_dict(WEIGHTS)))
    assert digest(resnet, tmp_path) == expected


@both_formats
def test_protocol_1_names_the_class_of_an_object_that_is_refused(refusal, encode):
    assert "would call json.encoder.JSONEncoder" in refusal(encode({"note": json.JSONEncoder()}, 1))


@pytest.mark.parametrize("encode", [torch_zip, torch_plain, pickle.dumps])
@pytest.mark.parametrize("protocol", [2, 4])
def test_a_pickle_that_would_call_a_function_is_refused(refusal, tmp_path, encode, protocol):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    assert "would call posix.mkdir" in refusal(encode({"note": MakesAFolder()}, protocol))
    assert not (tmp_path / "made").exists()


def one_tensor(offset, shape, strides, size=None, dtype=np.float32):
    return {"w": View(Storage(np.ones(6, dtype), size), offset, shape, strides)}


def holding_itself():
    saved = {}
    saved["model"] = saved
    return saved


def doubled(times):
    saved = []
    for _ in range(times):
        saved = [saved, saved]
    return saved


SMALL = one_tensor(0, (2, 3), (3, 1))
REFUSED = {
    "would call torchvision.models.resnet.ResNet": torch_zip(
        Call(Global("torchvision.models.resnet", "ResNet"))
    ),
    "TorchScript": torch_zip(SMALL, changes={"constants.pkl": b""}),
    "big-endian": torch_zip(SMALL, changes={"byteorder": b"big"}),
    "lacks the values of 'w'": torch_zip(SMALL, changes={"data/0": None}),
    "shorter than": torch_zip(SMALL, changes={"data/0": bytes(20)}),
    "longer than": torch_zip(SMALL, changes={"data/0": bytes(28)}),
    "ends inside a storage": torch_plain(SMALL)[:-1],
    "is damaged, cut short": torch_zip(SMALL)[:-30],
    "it is cut short": torch_plain(SMALL)[:100],
    "'w': it reaches outside": torch_zip(one_tensor(1, (2, 3), (3, 1))),
    "reaches outside its storage": torch_zip(one_tensor(0, (2**40,), (2**40,))),
    "a size, stride or offset": torch_zip(one_tensor(5, (2,), (-1,))),
    "times the file's size": torch_zip(one_tensor(0, (2**40,), (0,))),
    "would take more than": torch_zip(one_tensor(0, (2,), (1,), size=2**40)),
    "element type is not read": torch_zip(one_tensor(0, (6,), (1,), dtype=np.int8)),
    "('model' is none)": torch_zip(holding_itself()),
    "holds no dictionary of tensors;": torch_zip(doubled(60)),
    "1000 levels of nesting": b"\x80\2" + b"(" * 2000,
    "1000000 objects": b"\x80\2" + b"N" * 2_000_000,
    "a pickle, but not one of torch.save": pickle.dumps({"w": [1.0]}),
    "a zip file, but not one of torch.save": zip_bytes({"weights/m.pth": b""}),
    "since 2017": tar_bytes({"storages": b"", "tensors": b"", "pickle": b""}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(refusal, cause):
    assert cause in refusal(REFUSED[cause])
