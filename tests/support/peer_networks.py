"""timm's and transformers' networks with random weights under which a small mistake shows."""

import json
import math
import re
import zlib
from functools import cache

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

CLASSES = 7
# Its halves are 37, 19, 10, 5 and 3: ways of padding differ on even sides, and ways of pooling on odd ones.
CONVNET_SIZE = 74
PATCHES_ON_A_SIDE = 4

# A layer norm's epsilon shows only if its input is faint. These tensors are all that writes to that input.
FAINT = 3e-3
FAINT_IN_VIT = r"embed|_token|norm_pre|(attn|pool)\.proj|o_proj|output\.dense|mlp\.(fc2|down_proj)"
FAINT_IN_CONVNEXT = (
    r"embeddings\.layernorm|downsampl\w+\.1|(conv_dw|dwconv)\.bias|mlp\.fc2|pwconv2|stem\.\d\.(?=weight|bias)"
)
# Likewise for batch norm, whose epsilon is larger.
GAIN_BEFORE_BATCH_NORM = 0.06
# So that some values pass the bends of ReLU6 and hard-swish.
BATCH_NORM_GAMMA = 2.5
# Batch norm takes out this share of each channel's mean. Less hides the image, and more is chaotic.
CENTRING = 0.4
# The forms of GELU differ most, for their size, well below zero.
MLP_SHIFT = -2
MLP_GAIN = 6

# What timm changes when it is to load weights.
OPTIONS_FOR_WEIGHTS = {"fbnetc_100": {"bn_eps": 1e-3}}


class Noise:
    """Cuts tensors from one pool of normal numbers, which is many times faster than drawing each."""

    POOL = 2**22 + 1

    def __init__(self, seed):
        self.offsets = np.random.default_rng(zlib.crc32(seed.encode()))

    @staticmethod
    @cache
    def pool():
        return np.random.default_rng(0).standard_normal(2 * Noise.POOL, dtype=np.float32)

    def __call__(self, like, deviation=1.0, mean=0.0):
        flat = like.detach().numpy().reshape(-1)
        for start in range(0, flat.size, self.POOL):
            part = flat[start : start + self.POOL]
            offset = self.offsets.integers(self.POOL)
            np.multiply(self.pool()[offset : offset + part.size], np.float32(deviation), out=part)
        if mean:
            flat += np.float32(mean)


def is_faint(model, name, parameter):
    kind = type(model).__name__.lower()
    if "convnext" in kind:
        is_stem_kernel = name.startswith("stem.") and parameter.ndim > 1
        return re.search(FAINT_IN_CONVNEXT, name) and not is_stem_kernel
    return re.match("vi|deit|dinov2", kind) and re.search(FAINT_IN_VIT, name)


def fill(model, noise):
    for name, parameter in model.named_parameters():
        module = model.get_submodule(name.rpartition(".")[0])
        is_layer = isinstance(module, torch.nn.Linear | torch.nn.Conv1d | torch.nn.Conv2d)
        scale = FAINT if is_faint(model, name, parameter) else 1
        if name.endswith("bias"):
            noise(parameter, 0.2 * scale, MLP_SHIFT if re.search(r"mlp\.fc1\.|pwconv1", name) else 0)
        elif is_layer:
            if isinstance(module, torch.nn.Conv2d) and module.bias is None:
                scale *= GAIN_BEFORE_BATCH_NORM
            if re.search(r"mlp\.fc2|pwconv2", name):
                scale *= MLP_GAIN
            noise(parameter, scale / math.sqrt(parameter[0].numel()))
        elif isinstance(module, torch.nn.BatchNorm2d):
            noise(parameter, 0.2 * BATCH_NORM_GAMMA, BATCH_NORM_GAMMA)
        elif parameter.ndim == 1:
            noise(parameter, 0.2 * scale, scale)
        else:
            noise(parameter, 0.5 * scale)


def randomize(model, images, seed):
    """Fills a model that was built on the meta device, and gives batch norm statistics that suit `images`."""
    noise = Noise(seed)
    model.to_empty(device="cpu").eval()
    for module in model.modules():
        if hasattr(module, "init_non_persistent_buffers"):
            module.init_non_persistent_buffers()
    fill(model, noise)

    # The channels share one scale, since each has too few pixels for its own.
    def set_statistics(norm, inputs):
        centre = CENTRING * inputs[0].mean(dim=(0, 2, 3), keepdim=True)
        power = (inputs[0] - centre).square().mean().item()
        noise(norm.running_mean, 0.1 * math.sqrt(power))
        norm.running_mean += centre.flatten()
        noise(norm.running_var, 0.3)
        norm.running_var.exp_().mul_(power)
        norm.num_batches_tracked.fill_(1)

    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    hooks = [norm.register_forward_pre_hook(set_statistics) for norm in norms]
    if norms:
        with torch.no_grad():
            model(images)
    for hook in hooks:
        hook.remove()
    return model


def random_pixels(count, size):
    """Noise over large blocks of colour, so that the images also differ after much pooling."""
    random = np.random.default_rng(size)
    blocks = [Image.fromarray(random.integers(0, 176, (3, 3, 3), np.uint8)) for _ in range(count)]
    pixels = np.stack([block.resize((size, size), Image.NEAREST) for block in blocks])
    return pixels + random.integers(0, 80, pixels.shape, np.uint8)


def normalized(pixels, mean, deviation):
    return torch.tensor((pixels / 255 - mean) / deviation).float().permute(0, 3, 1, 2).contiguous()


def relative_gap(ours, theirs):
    return float(np.linalg.norm(np.asarray(ours) - np.asarray(theirs)) / np.linalg.norm(theirs))


def empty_network(name, **options):
    with torch.device("meta"):
        return timm.create_model(name, **OPTIONS_FOR_WEIGHTS.get(name, {}), **options)


def parameter_count(model):
    return sum(parameter.numel() for parameter in model.parameters())


def patch_size(name):
    """Of a vision transformer; None for other networks."""
    if not timm.models.is_model_in_modules(name, ["vision_transformer", "deit"]):
        return None
    return int(found[1]) if (found := re.search(r"_patch(\d+)", name)) else 16


class TimmNetwork:
    """timm's network `name`, with random weights and images."""

    def __init__(self, name, size=None, images=2, classes=CLASSES, **model_args):
        patch = model_args.get("patch_size", patch_size(name))
        self.size = size or (PATCHES_ON_A_SIDE * patch if patch else CONVNET_SIZE)
        self.name = name
        sized = {"img_size": self.size} if patch else {}
        model = empty_network(name, num_classes=classes, **sized, **model_args)
        self.statistics = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
        self.pixels = random_pixels(images, self.size)
        self.images = normalized(self.pixels, *self.statistics)
        self.model = randomize(model, self.images, name)

    def save(self, folder, tensors=None, size=None):
        """As timm writes it, with preprocessing that leaves the pixels alone. `size` is another to run at."""
        unchanged = {"input_size": (3, self.size, self.size), "crop_pct": 1, "crop_mode": "center"}
        timm.models.save_for_hf(self.model, folder, safe_serialization=True, data_config=unchanged)
        if tensors:
            save_file(tensors, folder / "model.safetensors")
        if size:
            config = json.loads((folder / "config.json").read_text())
            config["pretrained_cfg"]["input_size"] = [3, size, size]
            if "img_size" in config["model_args"]:
                config["model_args"]["img_size"] = size
            (folder / "config.json").write_text(json.dumps(config))
        return folder


@torch.no_grad()
def timm_outputs(model, images):
    """The features, and the logits unless it has no classifier."""
    body = model.forward_features(images)
    logits = model.forward_head(body).numpy() if model.num_classes else None
    return model.forward_head(body, pre_logits=True).numpy(), logits


def our_outputs(resnet, source, files, folder):
    """The features, and the logits less their mean, or None if it has no classifier."""
    flags = ["--json", "--top_k", 10**6, "--embeddings", folder / "features.npy"]
    rows = [
        json.loads(row)
        for row in resnet("predict", "--pretrained", source, *flags, *files).stdout.splitlines()
    ]
    features = np.load(folder / "features.npy")
    if not rows or not rows[0].get("classes"):
        return features, None
    logits = np.log([np.array(row["probabilities"])[np.argsort(row["classes"])] for row in rows])
    return features, logits - logits.mean(axis=1, keepdims=True)


def largest_gap(ours, theirs):
    """Over the features and the logits of each image."""
    (our_features, our_logits), (features, logits) = ours, theirs
    pairs = list(zip(our_features, features, strict=True))
    if logits is not None:
        pairs += zip(our_logits, logits - logits.mean(axis=1, keepdims=True), strict=True)
    return float(np.max([relative_gap(*pair) for pair in pairs]))


def gap_on_pixels(resnet, folder, pixels, theirs):
    """Between `theirs` and what we make of `pixels` with the weights in `folder`."""
    files = [folder / f"{index}.png" for index in range(len(pixels))]
    for file, image in zip(files, pixels, strict=True):
        Image.fromarray(image).save(file)
    return largest_gap(our_outputs(resnet, folder, files, folder), theirs)
