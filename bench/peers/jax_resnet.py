"""ResNet-50's training step in JAX: bf16 over float32 weights and statistics, with Nesterov momentum."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from shapes import SHAPES

Tree = dict[str, Any]
Layer = Callable[[str, Any, int, int, int], Any]


def forward(conv_norm: Layer, images: Any) -> Any:
    stages, first_width, *_ = SHAPES[50]
    x = jax.nn.relu(conv_norm("stem", ((images - 120.0) / 58).astype(jnp.bfloat16), first_width, 7, 2))
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    for stage, blocks in enumerate(stages):
        for index in range(blocks):
            name, width, stride = f"{stage}/{index}", first_width << stage, 2 if stage and not index else 1
            y = jax.nn.relu(conv_norm(f"{name}/1", x, width, 1, 1))
            y = jax.nn.relu(conv_norm(f"{name}/2", y, width, 3, stride))
            y = conv_norm(f"{name}/3", y, 4 * width, 1, 1)
            x = jax.nn.relu(y + (x if index else conv_norm(name, x, 4 * width, 1, stride)))
    return x.mean((1, 2))


def loss(weights: Tree, images: Any, labels: Any) -> tuple[Any, Tree]:
    """Adds the weights that are missing, and also returns the batch's statistics."""
    statistics = {}

    def conv_norm(name: str, x: Any, filters: int, size: int, stride: int) -> Any:
        if name not in weights:
            kernel = jax.nn.initializers.he_normal()(jax.random.key(0), (size, size, x.shape[3], filters))
            weights[name] = (kernel, jnp.ones(filters), jnp.zeros(filters))
        kernel, gamma, beta = weights[name]
        y = jax.lax.conv_general_dilated(
            x,
            kernel.astype(x.dtype),
            (stride, stride),
            [(size // 2,) * 2] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        ).astype(jnp.float32)
        mean = y.mean((0, 1, 2))
        variance = jnp.maximum((y * y).mean((0, 1, 2)) - mean * mean, 0)
        statistics[name] = (mean, variance)
        return ((y - mean) * (gamma * jax.lax.rsqrt(variance + 1e-5)) + beta).astype(x.dtype)

    features = forward(conv_norm, images)
    if "classifier" not in weights:
        weights["classifier"] = (jnp.zeros((features.shape[1], 1000)), jnp.zeros(1000))
    kernel, bias = weights["classifier"]
    logits = (features @ kernel.astype(features.dtype)).astype(jnp.float32) + bias
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, 1000)).sum(1).mean(), statistics


@jax.jit
def first_state(images: Any, labels: Any) -> tuple[Tree, Tree, Tree]:
    weights: Tree = {}
    statistics = loss(weights, images, labels)[1]
    return weights, jax.tree.map(jnp.zeros_like, weights), jax.tree.map(jnp.zeros_like, statistics)


@partial(jax.jit, donate_argnums=0)
def train_step(state: tuple[Tree, Tree, Tree], images: Any, labels: Any) -> tuple[Tree, Tree, Tree]:
    weights, velocity, moving = state
    gradients, statistics = jax.grad(loss, has_aux=True)(weights, images, labels)
    gradients = jax.tree.map(lambda g, w: g + 1e-4 * w, gradients, weights)
    velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, gradients)
    weights = jax.tree.map(lambda w, g, v: w - 1e-3 * (g + 0.9 * v), weights, gradients, velocity)
    return weights, velocity, jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, moving, statistics)
