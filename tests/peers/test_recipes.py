"""Today's recipes, part by part and for a step, against timm, torchvision and PyTorch."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file
from support.data import TINY, encoded, idx_folder, write
from support.torch_weights import save_model, timm_config

CLASSES, BATCH = 4, 12
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
# Epochs, the peak rate, decay, smoothing, mixup, repeats and the threshold, as their authors give them.
RECIPES = {
    "torchvision_v2": (600, 0.5, 2e-5, 0.1, 0.2, 4, None),
    "timm_a1": (600, 5e-3, 0.01, 0.1, 0.2, 3, None),
    "timm_a2": (300, 5e-3, 0.02, 0, 0.1, 3, 0.2),
    "timm_a3": (100, 8e-3, 0.02, 0, 0.1, 1, 0.2),
}
WARMUP_EPOCHS = 5


def noise(seed, shape):
    return Image.fromarray(
        np.random.default_rng(seed).normal(120, 50, (*shape, 3)).clip(0, 255).astype(np.uint8)
    )


def write_data(root, make, count=24):
    for index in range(count):
        write(root / f"train/{index % CLASSES}/{index}.png", encoded(make(index), "PNG"))
    for label in range(CLASSES):
        write(root / f"val/{label}/0.png", encoded(make(count + label), "PNG"))
    return root


@pytest.fixture
def batches(resnet, tmp_path):
    def load(*arguments):
        resnet(tmp_path / "batches", *arguments, program="tests/write_batches")
        return load_file(tmp_path / "batches")

    return load


def as_input(torch, images):
    return torch.tensor((images / 255 - MEAN) / STD).permute(0, 3, 1, 2)


def assert_same_change(before, ours, theirs, tolerance):
    for name, start in before.items():
        rounding = np.finfo(np.float32).eps * np.linalg.norm(start)
        change = np.linalg.norm(theirs[name] - start)
        assert np.linalg.norm(ours[name] - theirs[name]) <= tolerance * change + rounding, name


@pytest.mark.parametrize("number", range(15))
def test_rand_augments_operations_are_timms(require, our_pixels, tmp_path, monkeypatch, number):
    policies = require("timm.data.auto_augment")
    settings = {"img_mean": (124, 116, 104), "interpolation": Image.BICUBIC}
    theirs = policies.rand_augment_transform("rand-m7-mstd0.5-inc1", settings)
    assert (len(theirs.ops), theirs.num_layers, theirs.ops[number].prob) == (15, 2, 0.5)
    operation, image = theirs.ops[number], noise(0, (47, 58))
    operation.prob, operation.magnitude_std = 1, 0
    path = write(tmp_path / "image.png", encoded(image, "PNG"))
    for tenths in (-100, -63, 0, 27, 70, 100):
        operation.magnitude = abs(tenths) / 10
        monkeypatch.setattr(policies, "_randomly_negate", lambda value, t=tenths: value if t >= 0 else -value)
        difference = np.abs(
            our_pixels(f"rand{number}", [path], tenths)[0][path].astype(int) - operation(image)
        )
        # A value that is whole on paper may be cut to either side.
        assert difference.max() <= 1 and (difference > 0).mean() < 0.002, (operation.name, tenths)


@pytest.mark.parametrize("recipe", ["torchvision_v2", "timm_a1"])
def test_evaluation_crops_as_the_weights_ask(require, our_pixels, tmp_path, recipe):
    transforms = require("torchvision.transforms")
    side, resampling = (
        (232, Image.BILINEAR) if recipe == "torchvision_v2" else (int(224 / 0.95), Image.BICUBIC)
    )
    path = write(tmp_path / "image.png", encoded(image := noise(0, (375, 500)), "PNG"))
    theirs = transforms.CenterCrop(224)(transforms.Resize(side, resampling)(image))
    assert np.array_equal(our_pixels(recipe, [path], 224)[0][path], theirs)


def test_erased_rectangles_are_drawn_as_torchvisions(require, batches, tmp_path):
    torch, side, count = require("torch"), 48, 4000
    data = write_data(tmp_path / "data", lambda index: Image.new("RGB", (side, side), (index, 0, 0)))
    images = batches(data, "torchvision_v2", side, count, 1, 0, 0, 1, 0.5)["images/0"]
    erased = images[..., 2] != 0
    assert np.all(images[erased] == np.round(255 * np.array(MEAN)))
    rows, columns = (erased[erased.any((1, 2))].any(axis) for axis in (2, 1))
    assert len(rows) / count == pytest.approx(0.5, abs=0.03)
    ours = [rows.argmax(1), columns.argmax(1), rows.sum(1), columns.sum(1)]
    torch.manual_seed(0)
    erasing = require("torchvision.transforms").RandomErasing()
    draws = [
        erasing.get_params(torch.zeros(1, side, side), erasing.scale, erasing.ratio)[:4] for _ in range(count)
    ]
    for our_values, their_values in zip(ours, np.transpose(draws), strict=True):
        assert require("scipy.stats").ks_2samp(our_values, their_values).pvalue > 0.01


def test_repeats_are_laid_out_as_by_timms_sampler(require, batches, tmp_path):
    data = write_data(tmp_path / "data", lambda index: Image.new("RGB", (8, 8), (index, 0, 0)))
    ours = batches(data, "timm_a2", 8, 24, 2, 0, 0, 3, 0)
    sampler = require("timm.data.distributed_sampler").RepeatAugSampler(range(24), 1, 0, selected_round=0)

    def pattern(indices):
        return [indices.index(index) for index in indices]

    epochs = [ours[f"images/{epoch}"][:, 0, 0, 0].tolist() for epoch in (0, 1)]
    assert pattern(epochs[0]) == pattern(epochs[1]) == pattern(list(sampler)) and set(epochs[0]) != set(
        epochs[1]
    )


def their_rates(require, recipe, epochs, peak):
    optim = require("torch").optim
    optimizer = optim.SGD([require("torch").zeros(1, requires_grad=True)], peak)
    if recipe == "torchvision_v2":
        rising = optim.lr_scheduler.LinearLR(optimizer, 0.01, total_iters=WARMUP_EPOCHS)
        falling = optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs - WARMUP_EPOCHS)
        scheduler = optim.lr_scheduler.SequentialLR(optimizer, [rising, falling], [WARMUP_EPOCHS])
    else:
        scheduler = require("timm.scheduler").CosineLRScheduler(
            optimizer, epochs, lr_min=1e-6, warmup_t=WARMUP_EPOCHS, warmup_lr_init=1e-4
        )
    for epoch in range(epochs):
        yield optimizer.param_groups[0]["lr"]
        optimizer.step()
        scheduler.step(*([] if recipe == "torchvision_v2" else [epoch + 1]))


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_rate_is_theirs_at_every_step(resnet, require, tmp_path, recipe):
    epochs, peak = RECIPES[recipe][:2]
    steps = 900 // epochs * epochs
    flags = ["--recipe", recipe, *TINY, "--train_steps", steps, "--log_steps", 1, "--mode", "train"]
    resnet("train", "--data_dir", idx_folder(tmp_path / "data"), "--model_dir", tmp_path / "run", *flags)
    with safe_open(tmp_path / f"run/model-{steps}.safetensors", "np") as stored:
        curve = json.loads(stored.metadata()["progress"])["curve/learning_rate"]
    ours = [float(point.split(":")[1]) for point in curve.split(",")]
    peak *= 8 / 1024 if recipe == "torchvision_v2" else 1
    theirs = np.repeat(list(their_rates(require, recipe, epochs, peak)), steps // epochs)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_step_is_theirs(resnet, require, batches, tmp_path, recipe):
    """The same mixed batch goes through their loss and optimiser. The other random changes are off."""
    torch, timm, side = require("torch"), require("timm"), 64
    _, _, decay, smoothing, mixup, repeats, threshold = RECIPES[recipe]
    torch.manual_seed(0)
    model = timm.create_model("resnet10t", num_classes=CLASSES, zero_init_last=False).double()
    config = timm_config("resnet10t", label_names=list("0123"))
    filter_name = "bilinear" if recipe == "torchvision_v2" else "bicubic"
    config["pretrained_cfg"] |= {
        "input_size": [3, side, side],
        "interpolation": filter_name,
        "mean": MEAN,
        "std": STD,
    }

    def in_our_layout(name):
        tensors = {key: value.float().numpy() for key, value in model.state_dict().items() if value.ndim}
        folder = save_model(tmp_path / name, tensors, config)
        resnet("export", "--pretrained", folder, "--export_dir", folder / "ours", "--format=safetensors")
        exported = load_file(next(folder.glob("ours/*/model.safetensors")))
        return {key: value for key, value in exported.items() if not key.startswith("/")}

    before = in_our_layout("before")
    data = write_data(tmp_path / "data", lambda index: noise(index, (80, 90)))
    batch = batches(data, recipe, side, BATCH, 1, mixup, 1, repeats, 0)
    own, other = (torch.tensor(batch[f"{name}/0"]).long() for name in ("labels", "other_labels"))
    share = torch.tensor(batch["weights/0"]).double()[:, None]
    assert torch.equal(other, own.flip(0)) and share.min() < 0.8
    logits, rate = model(as_input(torch, batch["images/0"])), 0.01
    if recipe == "torchvision_v2":
        targets = timm.data.mixup.mixup_target(own, CLASSES, share)
        loss = torch.nn.functional.cross_entropy(logits, targets, label_smoothing=smoothing)
        norms, others = require("torchvision.ops._utils").split_normalization_params(model)
        optimizer = torch.optim.SGD([{"params": norms}, {"params": others, "weight_decay": decay}], rate, 0.9)
    else:
        targets = timm.data.mixup.mixup_target(own, CLASSES, share, smoothing)
        loss = require("timm.loss").BinaryCrossEntropy(target_threshold=threshold, smoothing=0)(
            logits, targets
        )
        optimizer = torch.optim.SGD(model.parameters(), 1)  # its step is the gradient
    loss.backward()
    if recipe != "torchvision_v2":
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimizer.step()

    flags = f"""--recipe {recipe} --batch_size {BATCH} --train_steps 1 --progressive_sizes {side} --json
        --learning_rate {rate} --learning_rate_schedule constant --warmup_epochs 0 --ema_decay 0
        --stochastic_depth 0 --rand_augment 0 --notrivial_augment --random_erasing 0""".split()
    folders = ["--data_dir", data, "--model_dir", tmp_path / "run", "--pretrained", tmp_path / "before"]
    done = resnet("train", *folders, *flags)
    assert json.loads(done.stdout)["train_loss"] == pytest.approx(loss.item(), rel=1e-4)
    ours, theirs = load_file(tmp_path / "run/model-1.safetensors"), in_our_layout("after")
    if recipe == "torchvision_v2":
        return assert_same_change(before, ours, theirs, 1e-2)

    # LAMB's first step is nearly the sign of the gradient, which rounding decides where that is near zero.
    # So the gradients are compared first, and then timm's LAMB is given ours.
    gradients = {name: 10 * ours[key] for name in before if (key := f"optimizer/mean/{name}") in ours}
    assert len(gradients) == len(list(model.parameters()))
    assert_same_change(
        before, ours | {name: before[name] - each for name, each in gradients.items()}, theirs, 1e-2
    )
    parameters = torch.nn.ParameterList(torch.tensor(before[name]).double() for name in gradients)
    for parameter, gradient in zip(parameters, gradients.values(), strict=True):
        parameter.grad = torch.tensor(gradient).double()
    require("timm.optim").create_optimizer_v2(parameters, "lamb", rate, decay).step()
    stepped = {name: parameter.data.numpy() for name, parameter in zip(gradients, parameters, strict=True)}
    assert_same_change({name: before[name] for name in stepped}, ours, stepped, 1e-4)


def orthogonalized(matrix):
    x = matrix / matrix.norm()
    for _ in range(3):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x


def test_speedruns_steps_are_pytorchs(resnet, require, batches, tmp_path, monkeypatch):
    """As airbench states them: on summed losses, and with logits divided by 256."""
    torch, steps = require("torch"), 3
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench/peers")
    model = require("torch_speedrun").build((16, 64, 64), CLASSES).double()
    data = write_data(tmp_path / "data", lambda index: noise(index, (32, 32)))
    flags = [
        "train",
        "--data_dir",
        data,
        "--model_dir",
        tmp_path / "run",
        "--recipe",
        "speedrun",
        "--width",
        0.25,
    ]
    flags += ["--batch_size", BATCH, "--train_steps", steps, "--keep_checkpoint_max", 0]
    flags += ["--learning_rate", 0.24, "--progressive_sizes", 32]  # airbench's own
    resnet(*flags, "--max_train_steps", 0)
    resnet(*flags)
    before, ours = (load_file(tmp_path / f"run/model-{step}.safetensors") for step in (0, steps))

    convolutions, norms = (
        [each for each in model if isinstance(each, kind)] for kind in (torch.nn.Conv2d, torch.nn.BatchNorm2d)
    )
    layers = [(stage, index) for stage in (1, 2, 3) for index in (1, 2)]
    views = {"stem/kernel": convolutions[0].weight.data.permute(2, 3, 1, 0)}
    for (stage, index), convolution, norm in zip(layers, convolutions[1:], norms, strict=True):
        views[f"stage{stage}/conv{index}/kernel"] = convolution.weight.data.permute(2, 3, 1, 0)
        state = {"gamma": norm.weight, "beta": norm.bias, "moving_mean": norm.running_mean}
        for name, value in (state | {"moving_variance": norm.running_var}).items():
            views[f"stage{stage}/norm{index}/{name}"] = value.data
    for name, view in views.items():
        view.copy_(torch.tensor(before[name]))
    head = model[-1].weight
    head.data.copy_(256 * torch.tensor(before["classifier/kernel"]).T)

    decay = 2e-6 * BATCH
    groups = [([norm.bias for norm in norms], 0.053), ([head], 0.67)]
    groups = [{"params": params, "lr": rate, "weight_decay": decay / rate} for params, rate in groups]
    optimizer = torch.optim.SGD(groups, momentum=0.85, nesterov=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / steps)
    velocities = {each.weight: torch.zeros_like(each.weight) for each in convolutions[1:]}
    batch = batches(data, "speedrun", 32, BATCH, steps)
    for step in range(steps):
        model.zero_grad()
        logits = model(as_input(torch, batch[f"images/{step}"])) / 256
        labels = torch.tensor(batch[f"labels/{step}"]).long()
        torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.2, reduction="sum").backward()
        optimizer.step()
        scheduler.step()
        for kernel, velocity in velocities.items():
            velocity.mul_(0.6).add_(kernel.grad)
            direction = orthogonalized((kernel.grad + 0.6 * velocity).flatten(1)).view_as(kernel)
            kernel.data.mul_(len(kernel) ** 0.5 / kernel.data.norm()).sub_(
                0.24 * (1 - step / steps) * direction
            )

    theirs = {name: view.numpy() for name, view in views.items()} | {
        "classifier/kernel": head.data.numpy().T / 256
    }
    assert theirs.keys() == {name for name in ours if not name.startswith("optimizer/")}
    assert_same_change({name: before[name] for name in theirs}, ours, theirs, 1e-2)
