"""Heat maps of published networks: against the grad-cam package, and on a patch planted in real photos."""

import numpy as np
import pytest
from PIL import Image
from support.decisions import json_lines
from support.patches import add_plain, misses, plant

SIDE, PATCH = 224, 80


def test_a_resnets_are_those_of_grad_cam(resnet, require, shared_data, tmp_path):
    torch, timm, cams = require("torch"), require("timm"), require("pytorch_grad_cam")
    name, files = "timm/resnet18.a1_in1k", sorted(shared_data("flowers/validation").glob("*/*"))[::40]
    rows = json_lines(resnet("predict", "--json", "--pretrained", name, "--heatmaps", tmp_path, *files))
    model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    theirs = cams.GradCAM(model, [model.layer4[-1]])(
        torch.stack([transform(Image.open(file).convert("RGB")) for file in files]), targets=None
    )

    evidence = torch.tensor([row["heatmaps"][0]["evidence"] for row in rows]).relu()
    ours = torch.nn.functional.interpolate(evidence[:, None], SIDE, mode="bilinear")[:, 0]
    ours -= ours.amin((1, 2), keepdim=True)
    ours /= ours.amax((1, 2), keepdim=True)
    print("largest difference", np.abs(ours.numpy() - theirs).max())
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "timm/resnet18.tv_in1k",
        "timm/resnet50.a1_in1k",
        "timm/efficientnet_b0.ra_in1k",
        "timm/convnext_atto.d2_in1k",
        "facebook/dinov2-small",
    ],
)
def test_a_fine_tuned_one_finds_the_patch(resnet, shared_data, tmp_path, name):
    random = np.random.default_rng(0)
    files = random.permutation(sorted(shared_data("coffee/leaf").iterdir()))[:140]
    photos = [Image.open(file).resize((SIDE, SIDE)) for file in files]
    flowers = {
        name: sorted(shared_data("flowers/train").glob(f"{name}/*"))[:8] for name in ("daisy", "sunflowers")
    }
    patches = {
        name: [np.array(Image.open(file).convert("RGB").resize((PATCH, PATCH))) for file in files]
        for name, files in flowers.items()
    }
    plant(tmp_path / "data", photos[:80], PATCH, random, patches)
    add_plain(tmp_path / "data", photos[80:120])
    middles = plant(tmp_path / "new", photos[120:], PATCH, random, patches)
    flags = ["--pretrained", name, "--fine_tune", "--resize_mode=squash", "--validation_fraction=0"]
    resnet("train", "--data_dir", tmp_path / "data", "--model_dir", tmp_path / "run", *flags)
    rows = json_lines(
        resnet(
            "predict",
            "--json",
            "--model_dir",
            tmp_path / "run",
            "--heatmaps",
            tmp_path / "maps",
            tmp_path / "new",
        )
    )
    found = np.mean(misses(rows, middles) < PATCH / 2 / SIDE)
    print(name, "found", found)
    assert found >= 0.9
