"""A tiny SigLIP in transformers' naming, and what it computes, in NumPy alone."""

import json

import numpy as np
import sentencepiece
from support.torch_weights import SIDE, save_model

WIDTH, HEADS, DEPTH, PATCH = 24, 3, 2, 12
GRID = SIDE // PATCH
# Like the published configs, it leaves out what is usual.
VISION_CONFIG = {"model_type": "siglip_vision_model", "hidden_size": WIDTH, "num_attention_heads": HEADS}
TEXT_LENGTH = 32
TEXT_CONFIG = {"hidden_size": WIDTH, "num_attention_heads": HEADS, "max_position_embeddings": TEXT_LENGTH}
CONFIG = {"model_type": "siglip", "text_config": TEXT_CONFIG, "vision_config": VISION_CONFIG}
BLOCKS = [f"encoder.layers.{index}." for index in range(DEPTH)]


class MadeUpLayers:
    def __init__(self, mlp_width, seed):
        self.rng, self.weights, self.mlp_width = np.random.default_rng(seed), {}, mlp_width

    def table(self, name, *shape):
        self.weights[name] = self.rng.normal(0, 1, shape)

    def layer(self, prefix, outputs, *inputs):
        self.weights[prefix + "weight"] = self.rng.normal(0, np.prod(inputs) ** -0.5, (outputs, *inputs))
        self.weights[prefix + "bias"] = self.rng.normal(0, 0.1, outputs)

    def norm(self, prefix):
        self.weights[prefix + "weight"] = self.rng.uniform(0.7, 1.3, WIDTH)
        self.weights[prefix + "bias"] = self.rng.normal(0, 0.1, WIDTH)

    def mlp(self, prefix):
        self.layer(prefix + "mlp.fc1.", self.mlp_width, WIDTH)
        self.layer(prefix + "mlp.fc2.", WIDTH, self.mlp_width)

    def encoder(self, positions):
        self.table("embeddings.position_embedding.weight", positions, WIDTH)
        for block in BLOCKS:
            self.norm(block + "layer_norm1.")
            for part in ("q", "k", "v", "out"):
                self.layer(f"{block}self_attn.{part}_proj.", WIDTH, WIDTH)
            self.norm(block + "layer_norm2.")
            self.mlp(block)

    def under(self, prefix):
        return {prefix + name: value.astype(np.float32) for name, value in self.weights.items()}


def made_up_image_tower(mlp_width=40, seed=0):
    make = MadeUpLayers(mlp_width, seed)
    make.layer("embeddings.patch_embedding.", WIDTH, 3, PATCH, PATCH)
    make.encoder(GRID * GRID)
    make.norm("post_layernorm.")
    make.table("head.probe", 1, 1, WIDTH)
    make.layer("head.attention.in_proj_", 3 * WIDTH, WIDTH)
    make.layer("head.attention.out_proj.", WIDTH, WIDTH)
    make.norm("head.layernorm.")
    make.mlp("head.")
    return make.under("vision_model.")


def made_up_text_tower(words=400, seed=1):
    make = MadeUpLayers(mlp_width=28, seed=seed)
    make.table("embeddings.token_embedding.weight", words, WIDTH)
    make.encoder(TEXT_LENGTH)
    make.norm("final_layer_norm.")
    make.layer("head.", WIDTH, WIDTH)
    return make.under("text_model.") | {"logit_scale": np.float32([2.5]), "logit_bias": np.float32([-3])}


def save_vocabulary(folder, file="tokenizer.model"):
    """With the options of SigLIP 2's file, or of the first SigLIP's spiece.model, which has no bytes."""
    gemma = {"model_type": "bpe", "byte_fallback": True, "add_dummy_prefix": False, "vocab_size": 300}
    options = gemma | {"normalization_rule_name": "identity"} if file == "tokenizer.model" else {}
    sentences = ["the quick brown fox jumps over a lazy dog", "red green blue rose tulip daisy café"]
    with (folder / file).open("wb") as writer:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=writer,
            **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "vocab_size": 40} | options,
            hard_vocab_limit=False,
            minloglevel=2,
        )
    return sentencepiece.SentencePieceProcessor(str(folder / file))


def save_whole_siglip(folder, words=400):
    save_siglip(folder, made_up_image_tower() | made_up_text_tower(words))
    save_vocabulary(folder)
    return folder


def save_siglip(folder, weights, config=CONFIG):
    save_model(folder, weights, config)
    (folder / "preprocessor_config.json").write_text(json.dumps({"size": {"height": SIDE, "width": SIDE}}))
    return folder


class Layers:
    def __init__(self, weights, tower):
        self.weights = {name.removeprefix(tower): value.astype(np.float64) for name, value in weights.items()}

    def layer(self, prefix, x):
        return x @ self.weights[prefix + "weight"].reshape(-1, x.shape[1]).T + self.weights[prefix + "bias"]

    def norm(self, prefix, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * self.weights[prefix + "weight"] + self.weights[prefix + "bias"]

    def mlp(self, prefix, x):
        x = self.layer(prefix + "mlp.fc1.", x)
        x = x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
        return self.layer(prefix + "mlp.fc2.", x)

    def attend(self, prefix, *parts):
        queries, keys, values = (part.reshape(len(part), HEADS, -1) for part in parts)
        odds = np.exp(np.einsum("qhc,khc->hqk", queries, keys) / np.sqrt(WIDTH / HEADS))
        mixed = np.einsum("hqk,khc->qhc", odds / odds.sum(2, keepdims=True), values)
        return self.layer(prefix + "out_proj.", mixed.reshape(-1, WIDTH))

    def encoder(self, x):
        x = x + self.weights["embeddings.position_embedding.weight"]
        for block in BLOCKS:
            normed = self.norm(block + "layer_norm1.", x)
            parts = (self.layer(f"{block}self_attn.{part}_proj.", normed) for part in "qkv")
            x += self.attend(block + "self_attn.", *parts)
            x += self.mlp(block, self.norm(block + "layer_norm2.", x))
        return x


def siglip_outputs(weights, pixels):
    """The last_hidden_state and the pooler_output of one image."""
    run = Layers(weights, "vision_model.")
    patches = (pixels / 127.5 - 1).reshape(GRID, PATCH, GRID, PATCH, 3).transpose(0, 2, 4, 1, 3)
    x = run.layer("embeddings.patch_embedding.", patches.reshape(GRID * GRID, -1))
    tokens = run.norm("post_layernorm.", run.encoder(x))

    query = run.layer("head.attention.in_proj_", run.weights["head.probe"][0])[:, :WIDTH]
    _, keys, values = np.split(run.layer("head.attention.in_proj_", tokens), 3, axis=1)
    pooled = run.attend("head.attention.", query, keys, values)
    return tokens, (pooled + run.mlp("head.", run.norm("head.layernorm.", pooled)))[0]


def text_features(weights, tokens):
    run = Layers(weights, "text_model.")
    x = run.encoder(run.weights["embeddings.token_embedding.weight"][tokens])
    return run.layer("head.", run.norm("final_layer_norm.", x))[-1]


def logits_per_image(weights, pixels, texts):
    """Of one image, for texts that are padded tokens."""
    features = np.array([siglip_outputs(weights, pixels)[1], *(text_features(weights, t) for t in texts)])
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    return features[1:] @ features[0] * np.exp(weights["logit_scale"]) + weights["logit_bias"]
