"""Published models, fetched from the Hugging Face hub, against PyTorch and their own pipelines."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file
from support.hub import NAME, WEIGHTS, Hub
from support.torch_weights import made_up_weights, save_model, timm_config

MODELS = [
    "timm/resnet18.a1_in1k",
    "timm/resnet18.tv_in1k",
    "timm/resnet50.a1_in1k",
    "microsoft/resnet-50",
    "timm/efficientnet_b0.ra_in1k",
    "timm/convnext_atto.d2_in1k",
]


@pytest.fixture(scope="module")
def torch(require):
    with require("torch").no_grad():
        yield require("torch")


@pytest.fixture(scope="module", params=MODELS)
def published(request, require):
    """Its name, its network, and its pipeline from a Pillow image to a tensor."""
    name = request.param
    if name.startswith("timm/"):
        timm = require("timm")
        model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
        return name, model, timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    transformers = require("transformers")
    model = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    return (
        name,
        lambda x: model(x).logits,
        lambda image: processor(image, return_tensors="pt").pixel_values[0],
    )


@pytest.fixture(scope="module", params=["as they are", "at 1200x900"])
def photos(request, shared_data, tmp_path_factory):
    files = sorted(shared_data("imagenet/images").iterdir())
    if request.param == "as they are":
        return files
    folder = tmp_path_factory.mktemp("enlarged")
    for file in files:
        Image.open(file).resize((1200, 900), Image.BICUBIC).save(folder / file.name, quality=90)
    return sorted(folder.iterdir())


def logit_gap(resnet, torch, source, network, files, tmp_path):
    pixels = np.stack([np.array(Image.open(file).convert("RGB"))[:224, :224] for file in files])
    save_file({"images": pixels}, tmp_path / "in")
    resnet(source, tmp_path / "in", tmp_path / "out", program="tests/write_logits")
    images = torch.tensor((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    return np.abs(load_file(tmp_path / "out")["logits"] - network(images.permute(0, 3, 1, 2)).numpy()).max()


def test_logits_on_the_same_tensor(resnet, torch, published, shared_data, tmp_path):
    name, network, _ = published
    gap = logit_gap(
        resnet, torch, name, network, sorted(shared_data("imagenet/images").iterdir())[:8], tmp_path
    )
    print(f"{name}: logits within {gap:.1e}")
    assert gap < 1e-3


def test_top_classes_from_the_same_files(resnet, torch, published, photos):
    name, network, prepare = published
    images = torch.stack([prepare(Image.open(file).convert("RGB")) for file in photos])
    images = images.contiguous(memory_format=torch.channels_last)
    theirs = torch.cat([network(batch).argmax(1) for batch in images.split(8)]).tolist()
    rows = resnet("predict", "--pretrained", name, "--json", *photos).stdout.splitlines()
    same = sum(json.loads(row)["classes"][0] == top for row, top in zip(rows, theirs, strict=True))
    print(f"{name}: the same top class on {same} of {len(photos)} photos of {Image.open(photos[0]).size}")
    assert len(photos) == 200 and same >= 198


def test_a_state_dictionary_of_torchvision(resnet, torch, require, shared_data, tmp_path):
    torch.manual_seed(0)
    model = require("torchvision").models.resnet34(num_classes=11)
    model(torch.randn(4, 3, 64, 64))  # moves the batch-norm statistics
    require("safetensors.torch").save_file(model.state_dict(), tmp_path / "resnet34.safetensors")
    files = sorted(shared_data("imagenet/images").iterdir())[:2]
    assert logit_gap(resnet, torch, tmp_path / "resnet34.safetensors", model.eval(), files, tmp_path) < 1e-3


def hub_client_fetches(name, env, offline):
    """What huggingface_hub finds for the weights, in a new process since it reads its settings once."""
    script = "from huggingface_hub import hf_hub_download as get\n"
    script += f"get({name!r}, 'config.json'); print(get({name!r}, {WEIGHTS!r}))"
    env = {**os.environ, **env, "HF_HUB_OFFLINE": str(int(offline))}
    return Path(subprocess.check_output([sys.executable, "-c", script], env=env, text=True).strip())


def test_the_hubs_own_client_uses_what_we_fetched_from_the_real_hub(resnet, require, tmp_path):
    require("huggingface_hub")
    env = {"HF_HUB_CACHE": str(tmp_path)}
    resnet("info", "--pretrained", MODELS[0], env=env)
    assert load_file(hub_client_fetches(MODELS[0], env, offline=True))["fc.bias"].shape == (1000,)


def test_we_use_what_the_hubs_own_client_fetched_from_our_stand_in(resnet, require, tmp_path):
    require("huggingface_hub")
    hub = Hub(save_model(tmp_path / "served", made_up_weights(), timm_config()), tmp_path / "home")
    hub_client_fetches(NAME, hub.env, offline=False)
    hub.stop()
    done = resnet("info", "--pretrained", NAME, "--json", env=hub.env | {"HF_HUB_OFFLINE": "1"})
    assert json.loads(done.stdout)["classes"] == 7
