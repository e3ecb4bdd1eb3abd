"""A tiny SigLIP in transformers' naming, and what it computes, in NumPy alone."""

import json

import numpy as np
from support.torch_weights import SIDE, save_model

WIDTH, HEADS, DEPTH, PATCH = 24, 3, 2, 12
GRID = SIDE // PATCH
# Like the published configs, it leaves out what is usual.
VISION_CONFIG = {"model_type": "siglip_vision_model", "hidden_size": WIDTH, "num_attention_heads": HEADS}
CONFIG = {"model_type": "siglip", "text_config": {}, "vision_config": VISION_CONFIG}


def made_up_image_tower(mlp_width=40, seed=0):
    rng, weights = np.random.default_rng(seed), {}

    def layer(prefix, outputs, *inputs):
        weights[prefix + "weight"] = rng.normal(0, np.prod(inputs) ** -0.5, (outputs, *inputs))
        weights[prefix + "bias"] = rng.normal(0, 0.1, outputs)

    def norm(prefix):
        weights[prefix + "weight"] = rng.uniform(0.7, 1.3, WIDTH)
        weights[prefix + "bias"] = rng.normal(0, 0.1, WIDTH)

    def mlp(prefix):
        layer(prefix + "mlp.fc1.", mlp_width, WIDTH)
        layer(prefix + "mlp.fc2.", WIDTH, mlp_width)

    layer("embeddings.patch_embedding.", WIDTH, 3, PATCH, PATCH)
    weights["embeddings.position_embedding.weight"] = rng.normal(0, 1, (GRID * GRID, WIDTH))
    for block in (f"encoder.layers.{index}." for index in range(DEPTH)):
        norm(block + "layer_norm1.")
        for part in ("q", "k", "v", "out"):
            layer(f"{block}self_attn.{part}_proj.", WIDTH, WIDTH)
        norm(block + "layer_norm2.")
        mlp(block)
    norm("post_layernorm.")
    weights["head.probe"] = rng.normal(0, 1, (1, 1, WIDTH))
    layer("head.attention.in_proj_", 3 * WIDTH, WIDTH)
    layer("head.attention.out_proj.", WIDTH, WIDTH)
    norm("head.layernorm.")
    mlp("head.")
    return {f"vision_model.{name}": value.astype(np.float32) for name, value in weights.items()}


def made_up_text_tower(words=90):
    shapes = {
        "text_model.embeddings.token_embedding.weight": (words, WIDTH),
        "logit_scale": 1,
        "logit_bias": 1,
    }
    return {name: np.ones(shape, np.float32) for name, shape in shapes.items()}


def save_siglip(folder, weights, config=CONFIG):
    save_model(folder, weights, config)
    (folder / "preprocessor_config.json").write_text(json.dumps({"size": {"height": SIDE, "width": SIDE}}))
    return folder


def siglip_outputs(weights, pixels):
    """The last_hidden_state and the pooler_output of one image."""
    weights = {
        name.removeprefix("vision_model."): value.astype(np.float64) for name, value in weights.items()
    }

    def layer(prefix, x):
        return x @ weights[prefix + "weight"].reshape(-1, x.shape[1]).T + weights[prefix + "bias"]

    def norm(prefix, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * weights[prefix + "weight"] + weights[prefix + "bias"]

    def mlp(prefix, x):
        x = layer(prefix + "mlp.fc1.", x)
        return layer(prefix + "mlp.fc2.", x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2)

    def attend(prefix, *parts):
        queries, keys, values = (part.reshape(len(part), HEADS, -1) for part in parts)
        odds = np.exp(np.einsum("qhc,khc->hqk", queries, keys) / np.sqrt(WIDTH / HEADS))
        mixed = np.einsum("hqk,khc->qhc", odds / odds.sum(2, keepdims=True), values)
        return layer(prefix + "out_proj.", mixed.reshape(-1, WIDTH))

    patches = (pixels / 127.5 - 1).reshape(GRID, PATCH, GRID, PATCH, 3).transpose(0, 2, 4, 1, 3)
    x = layer("embeddings.patch_embedding.", patches.reshape(GRID * GRID, -1))
    x += weights["embeddings.position_embedding.weight"]
    for block in (f"encoder.layers.{index}." for index in range(DEPTH)):
        normed = norm(block + "layer_norm1.", x)
        x += attend(
            block + "self_attn.", *(layer(f"{block}self_attn.{part}_proj.", normed) for part in "qkv")
        )
        x += mlp(block, norm(block + "layer_norm2.", x))
    tokens = norm("post_layernorm.", x)

    query = layer("head.attention.in_proj_", weights["head.probe"][0])[:, :WIDTH]
    _, keys, values = np.split(layer("head.attention.in_proj_", tokens), 3, axis=1)
    pooled = attend("head.attention.", query, keys, values)
    return tokens, (pooled + mlp("head.", norm("head.layernorm.", pooled)))[0]
