"""Trains ResNet-50 in bf16 with one peer, and for each line "STEPS" on standard input prints a step's time.

Usage: gpu_worker.py cuda|cpu BATCH SIDE PEER. As in `resnet bench`, each step uploads a batch of bytes.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Steps = Callable[[int], object]  # takes that many, and waits for the last


def with_jax(images: Any, labels: Any) -> Steps:
    import jax
    import jax_resnet

    state = jax_resnet.first_state(images, labels)

    def steps(count: int) -> None:
        nonlocal state
        for _ in range(count):
            state = jax_resnet.train_step(state, images, labels)
        jax.block_until_ready(state)

    return steps


def with_pytorch(images: Any, labels: Any, device: str, compiled: bool) -> Steps:
    import torch
    import torch_resnet

    torch.backends.cudnn.benchmark = True
    model = torch_resnet.build(50).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, 0.9, weight_decay=1e-4, nesterov=True, fused=True)
    forward = torch.compile(model) if compiled else model
    pixels, targets = torch.from_numpy(images), torch.from_numpy(labels).long().to(device)
    pixels = pixels.pin_memory() if device == "cuda" else pixels

    def steps(count: int) -> float:
        for _ in range(count):
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16):
                batch = (pixels.to(device, non_blocking=True).permute(0, 3, 1, 2) - 120.0) / 58
                loss = torch.nn.functional.cross_entropy(forward(batch), targets)
            loss.backward()
            optimizer.step()
        return loss.item()

    return steps


def main() -> None:
    device, batch, side, peer = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
    chance = np.random.default_rng(0)
    images = chance.integers(0, 256, (batch, side, side, 3), np.uint8)
    labels = chance.integers(0, 1000, batch, np.int32)
    steps = (
        with_jax(images, labels) if peer == "jax" else with_pytorch(images, labels, device, peer != "pytorch")
    )
    steps(2)
    print("ready", flush=True)
    for line in sys.stdin:
        start = time.perf_counter()
        steps(int(line))
        print((time.perf_counter() - start) / int(line), flush=True)


if __name__ == "__main__":
    main()
