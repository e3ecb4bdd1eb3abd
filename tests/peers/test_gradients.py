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
    "mobilenetv1_100",
    "mobilenetv3_small_100",
    "seresnext26d_32x4d",
    "ecaresnet26t",
    "regnety_002",
]
TOLERANCE = 1e-3
BATCH = 4
SIZES = range(48, 38, -1)
# Exporting runs the network, which would overflow with whole gradients for weights.
FAINT = 2**-24


def gradient_gaps(resnet, torch, peers, network, tmp_path):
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
    tensors = model.state_dict() | {name: each.grad * FAINT for name, each in model.named_parameters()}
    folder = network.save(
        tmp_path / "gradients", {name: each.float().contiguous() for name, each in tensors.items()}
    )
    flags = ["--pretrained", folder, "--export_dir", tmp_path / "export", "--format", "safetensors", "--json"]
    theirs = load_file(Path(result(resnet("export", *flags))["path"]) / "model.safetensors")
    theirs = {variable: theirs[variable] / FAINT for variable in ours}

    # Some gradients are truly zero, such as that of a shift that the next batch norm takes out again.
    least = 0.01 * np.median([np.linalg.norm(theirs[variable]) for variable in ours])
    gaps = {
        variable: np.linalg.norm(ours[variable] - theirs[variable])
        / max(np.linalg.norm(theirs[variable]), least)
        for variable in ours
    }
    assert sum(gradient.size for gradient in ours.values()) == peers.parameter_count(model)
    return gaps


@pytest.mark.parametrize("name", NETWORKS)
def test_gradients_equal_pytorchs(resnet, require, name, tmp_path_factory):
    torch, peers = require("torch"), require("support.peer_networks")
    # One value that rounds to the other side of a ReLU's bend changes the gradients of all layers before it.
    # That happens on some images, and a mistake would show on all.
    for size in SIZES:
        network = peers.TimmNetwork(name, images=BATCH, size=None if peers.patch_size(name) else size)
        gaps = gradient_gaps(resnet, torch, peers, network, tmp_path_factory.mktemp("gradients"))
        print(f"{name}: {len(gaps)} gradients within {max(gaps.values()):.1e}")
        if max(gaps.values()) < TOLERANCE:
            break
    assert {variable: gap for variable, gap in gaps.items() if not gap < TOLERANCE} == {}
