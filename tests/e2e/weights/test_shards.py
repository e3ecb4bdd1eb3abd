"""Weights that take more than one file."""

import json

import pytest
from safetensors.numpy import save
from support.hub import NAME
from support.torch_files import state_dict, torch_zip
from support.torch_weights import made_up_weights, save_transformers_model, timm_config

WEIGHTS = made_up_weights()
FORMATS = {"model.safetensors": save, "pytorch_model.bin": lambda part: torch_zip(state_dict(part))}
INDEX = "model.safetensors.index.json"


def sharded(whole="model.safetensors", listed=None):
    """The files of `save_pretrained`, by name. `listed` changes their index."""
    shards = [whole.replace(".", f"-0000{number}-of-00002.") for number in (1, 2)]
    index = {name: shards[position % 2] for position, name in enumerate(WEIGHTS)}
    files = {
        shard: FORMATS[whole]({name: WEIGHTS[name] for name in index if index[name] == shard})
        for shard in shards
    }
    files[f"{whole}.index.json"] = json.dumps({"weight_map": index | (listed or {})}).encode()
    return files | {"config.json": json.dumps(timm_config()).encode()}


def written(folder, files):
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("whole", FORMATS)
def test_shards_load_by_their_folder_their_index_any_of_them_or_the_hub(resnet, hub, tmp_path, whole):
    def digest(source, **env):
        done = resnet("info", "--pretrained", source, "--json", env=hub.env | env)
        return json.loads(done.stdout)["weights_sha256"]

    hub.files = sharded(whole)
    folder = written(tmp_path / "m", hub.files)
    expected = digest(tmp_path / "served")
    for source in (folder, *(folder / name for name in hub.files if name != "config.json"), NAME):
        assert digest(source) == expected
    assert digest(NAME, HF_HUB_OFFLINE="1") == expected


@pytest.mark.parametrize(
    "listed, cause",
    [
        ({"other": "absent.safetensors"}, "'absent.safetensors', which is not beside it"),
        ({"other": "../m/model-00001-of-00002.safetensors"}, "which is not beside it"),
        ({"other": "model-00001-of-00002.safetensors"}, "tensors that its shards lack"),
        (
            {"conv1.weight": "model-00002-of-00002.safetensors"},
            "'conv1.weight', which its index does not list",
        ),
        ({"other": 3}, INDEX),
    ],
)
def test_shards_must_be_those_of_their_index(resnet, tmp_path, listed, cause):
    folder = written(tmp_path / "m", sharded(listed=listed))
    assert cause in resnet("info", "--pretrained", folder, status=1).stderr


def test_an_adapter_is_refused_with_the_way_to_merge_it(resnet, hub, tmp_path):
    adapter = {
        "adapter_config.json": b"{}",
        "adapter_model.safetensors": save({"lora_A": WEIGHTS["fc.bias"]}),
    }
    alone = written(tmp_path / "alone", adapter)
    with_base = save_transformers_model(written(tmp_path / "with base", adapter), WEIGHTS)
    hub.files = adapter
    for source in (alone, alone / "adapter_model.safetensors", with_base, NAME):
        assert "merge_and_unload" in resnet("info", "--pretrained", source, env=hub.env, status=1).stderr
