"""The gradient of every variable, on our CPU kernels, against PyTorch's in double precision."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support.data import result

NETWORKS = [
    "vit_tiny_patch16_224",
    "deit_tiny_distilled_patch16_224",
    "test_vit3",
    "convnext_atto",
    "convnextv2_atto",
    "efficientnet_b0",
    "tf_efficientnetv2_b0",
    "mobilenetv2_050",
    "mobilenetv3_small_100",
    "seresnext26d_32x4d",
    "ecaresnet26t",
    "regnety_002",
]
TOLERANCE = 1e-3
BATCH = 4


@pytest.mark.parametrize("name", NETWORKS)
def test_gradients_equal_pytorchs(resnet, require, name, tmp_path):
    torch, peers = require("torch"), require("support.peer_networks")
    network = peers.TimmNetwork(name, images=BATCH)
    targets = np.eye(peers.CLASSES, dtype=np.float32)[:BATCH]
    save_file({"images": network.pixels, "targets": targets}, tmp_path / "in")
    resnet(
        network.save(tmp_path / "model"), tmp_path / "in", tmp_path / "out", program="tests/write_gradients"
    )
    ours = load_file(tmp_path / "out")

    model = network.model.double().train()
    logits = model(network.images.double())
    torch.nn.functional.cross_entropy(logits, torch.arange(BATCH), reduction="sum").backward()
    # Imported as if they were weights, PyTorch's gradients get our names and layouts.
    tensors = model.state_dict() | {name: parameter.grad for name, parameter in model.named_parameters()}
    folder = network.save(
        tmp_path / "gradients", {name: each.float().contiguous() for name, each in tensors.items()}
    )
    flags = ["--pretrained", folder, "--export_dir", tmp_path / "export", "--format", "safetensors", "--json"]
    theirs = load_file(Path(result(resnet("export", *flags))["path"]) / "model.safetensors")

    # Some gradients are truly zero, such as that of a shift that the next batch norm takes out again.
    least = 0.01 * np.median([np.linalg.norm(theirs[variable]) for variable in ours])
    gaps = {
        variable: np.linalg.norm(ours[variable] - theirs[variable])
        / max(np.linalg.norm(theirs[variable]), least)
        for variable in ours
    }
    print(f"{name}: {len(gaps)} gradients within {max(gaps.values()):.1e}")
    assert sum(gradient.size for gradient in ours.values()) == peers.parameter_count(model)
    assert {variable: gap for variable, gap in gaps.items() if not gap < TOLERANCE} == {}
