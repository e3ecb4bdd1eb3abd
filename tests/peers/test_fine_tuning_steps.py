"""Steps of fine-tuning against PyTorch's: held statistics, clipped gradients and a rate for each block."""

import numpy as np
from PIL import Image
from support.data import encoded, write
from support.torch_weights import MEAN, STD, save_model, timm_config

SIDE = 72  # above the size up to which images are shifted
LABELS = [0, 0, 1, 1]
STEPS, RATE, LAYER_DECAY, LARGEST_NORM = 3, 0.05, 0.7, 0.5


def train_in_pytorch(torch, model, images):
    blocks = [block for stage in (model.layer1, model.layer2, model.layer3, model.layer4) for block in stage]
    layers = [torch.nn.Sequential(model.conv1, model.bn1), *blocks, model.fc]
    groups = [
        {"params": layer.parameters(), "lr": RATE * LAYER_DECAY**later}
        for later, layer in enumerate(reversed(layers))
    ]
    optimizer = torch.optim.SGD(groups, momentum=0.9)
    for _ in range(STEPS):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model.eval()(images), torch.tensor(LABELS)).backward()
        assert torch.nn.utils.clip_grad_norm_(model.parameters(), LARGEST_NORM) > LARGEST_NORM
        optimizer.step()


def test_three_steps_equal_pytorchs(resnet, require, tmp_path):
    torch, load_file = require("torch"), require("safetensors.numpy").load_file
    torch.manual_seed(0)
    model = require("timm").create_model("resnet18", num_classes=2, zero_init_last=False)
    pixels = np.random.default_rng(0).integers(0, 256, (len(LABELS), SIDE, SIDE, 3), dtype=np.uint8)
    images = torch.tensor((pixels / 255 - MEAN) / STD).permute(0, 3, 1, 2)
    model.double()(images)  # moves the statistics
    for index, label in enumerate(LABELS):
        write(tmp_path / f"data/{label}/{index}.png", encoded(Image.fromarray(pixels[index]), "PNG"))
    config = timm_config(label_names=["0", "1"])
    config["pretrained_cfg"]["input_size"] = [3, SIDE, SIDE]

    def in_our_layout(name):
        tensors = {key: value.float().numpy() for key, value in model.state_dict().items() if value.ndim}
        folder = save_model(tmp_path / name, tensors, config)
        resnet("export", "--pretrained", folder, "--export_dir", folder / "ours", "--format=safetensors")
        return load_file(next(folder.glob("ours/*/model.safetensors")))

    before = in_our_layout("before")
    train_in_pytorch(torch, model, images)
    theirs = in_our_layout("after")
    flags = f"""--validation_fraction 0 --norandom_flip --min_crop_scale 1 --batch_size {len(LABELS)}
        --optimizer momentum --weight_decay 0 --label_smoothing 0 --learning_rate_schedule constant
        --warmup_epochs 0 --train_steps {STEPS} --learning_rate {RATE} --layer_decay {LAYER_DECAY}
        --clip_gradient_norm {LARGEST_NORM} --batch_norm_statistics held --stochastic_depth 0""".split()
    folders = ["--data_dir", tmp_path / "data", "--model_dir", tmp_path / "run"]
    resnet("train", *folders, "--pretrained", tmp_path / "before", *flags)
    ours = load_file(tmp_path / f"run/model-{STEPS}.safetensors")

    variables = before.keys() & ours.keys()
    assert len(variables) == sum(value.ndim > 0 for value in model.state_dict().values())
    for name in variables:
        rounding = np.finfo(np.float32).eps * np.linalg.norm(before[name])
        change = np.linalg.norm(theirs[name] - before[name])
        assert np.linalg.norm(ours[name] - theirs[name]) <= 1e-2 * change + rounding, name
