"""The PyTorch side of finetune.py: the `finetune` recipe, or logistic regression on the features.

Prints one JSON object with `top1` and `loss` of the last evaluation.
"""

import argparse
import itertools
import json
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import timm
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

Batch = tuple[torch.Tensor, torch.Tensor]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True, help="holds train/ and validation/")
    parser.add_argument("--pretrained", required=True)
    parser.add_argument("--logistic_regression", action="store_true")
    for name in ("seed", "batch_size"):
        parser.add_argument(f"--{name}", type=int)
    for name in ("train_epochs", "learning_rate", "weight_decay", "label_smoothing", "batch_norm_decay"):
        parser.add_argument(f"--{name}", type=float)
    return parser.parse_args()


def channels_last(images: torch.Tensor) -> torch.Tensor:
    return images.contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def features_of(model: torch.nn.Module, data: ImageFolder) -> Batch:
    model.eval()
    parts = [
        model.forward_head(model.forward_features(channels_last(images)), pre_logits=True)
        for images, _ in DataLoader(data, 16)
    ]
    return torch.cat(parts), torch.tensor(data.targets)


def scores(logits: torch.Tensor, labels: torch.Tensor) -> dict[str, float]:
    return {
        "top1": (logits.argmax(1) == labels).double().mean().item(),
        "loss": cross_entropy(logits, labels).item(),
    }


def endless(data: ImageFolder, batch_size: int) -> Iterator[Batch]:
    """Full batches that run on from one shuffled epoch into the next."""
    order = itertools.chain.from_iterable(torch.randperm(len(data)).tolist() for _ in itertools.count())
    return iter(DataLoader(data, batch_size, sampler=order))


def by_decay(parameters: Iterable[torch.Tensor], decay: float) -> list[dict[str, object]]:
    """Only kernels decay."""
    return [{"params": [p], "weight_decay": decay if p.ndim > 1 else 0} for p in parameters]


def linear_schedule(
    optimizer: torch.optim.Optimizer, steps: int, warmup: float
) -> torch.optim.lr_scheduler.LambdaLR:
    def factor(step: int) -> float:
        rising = step < warmup * steps
        return min(1, (step + 1) / (warmup * steps)) if rising else (steps - step) / (steps - warmup * steps)

    return torch.optim.lr_scheduler.LambdaLR(optimizer, factor)


def descend(schedule: torch.optim.lr_scheduler.LambdaLR, loss: torch.Tensor) -> None:
    schedule.optimizer.zero_grad()
    loss.backward()
    schedule.optimizer.step()
    schedule.step()


def fit_classifier(classifier: torch.nn.Linear, features: Batch, smoothing: float) -> None:
    steps = 2000
    torch.nn.init.normal_(classifier.weight, std=0.01)
    torch.nn.init.zeros_(classifier.bias)
    optimizer = torch.optim.Adam(by_decay(classifier.parameters(), 1 / len(features[0])), 0.01, fused=True)
    schedule = linear_schedule(optimizer, steps, 0.02)
    for _ in range(steps):
        rows = torch.randperm(len(features[0]))[:128]
        descend(
            schedule,
            cross_entropy(classifier(features[0][rows]), features[1][rows], label_smoothing=smoothing),
        )


def fine_tune(
    model: torch.nn.Module, train: ImageFolder, validation: ImageFolder, options: argparse.Namespace
) -> dict[str, float]:
    fit_classifier(model.fc, features_of(model, train), options.label_smoothing)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1 - options.batch_norm_decay
    size = model.pretrained_cfg["input_size"][1]
    crop = transforms.RandomResizedCrop(size, (0.35, 1), interpolation=transforms.InterpolationMode.BICUBIC)
    train.transform = transforms.Compose(
        [crop, transforms.RandomHorizontalFlip(), *train.transform.transforms[2:]]
    )

    steps_per_epoch = len(train) / options.batch_size
    steps = math.ceil(options.train_epochs * steps_per_epoch)
    optimizer = torch.optim.AdamW(
        by_decay(model.parameters(), options.weight_decay), options.learning_rate, fused=True
    )
    schedule = linear_schedule(optimizer, steps, 0.1)
    for step, (images, labels) in zip(range(1, steps + 1), endless(train, options.batch_size), strict=False):
        model.train()
        descend(
            schedule,
            cross_entropy(model(channels_last(images)), labels, label_smoothing=options.label_smoothing),
        )
        if step == steps or step // steps_per_epoch > (step - 1) // steps_per_epoch:
            features, labels = features_of(model, validation)
            result = scores(model.fc(features), labels)
            print(f"step {step}: {result}", file=sys.stderr)
    return result


def logistic_regression(
    model: torch.nn.Module, train: ImageFolder, validation: ImageFolder
) -> dict[str, float]:
    fitted = LogisticRegression(max_iter=5000).fit(*features_of(model, train))
    features, labels = features_of(model, validation)
    return scores(torch.tensor(fitted.decision_function(features)), labels)


def main() -> None:
    options = parse_arguments()
    torch.manual_seed(options.seed or 0)
    model = timm.create_model(f"hf-hub:{options.pretrained}", pretrained=True)
    pipeline = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    train, validation = (ImageFolder(options.data_dir / split, pipeline) for split in ("train", "validation"))
    model.reset_classifier(len(train.classes))
    model.to(memory_format=torch.channels_last)
    if options.logistic_regression:
        print(json.dumps(logistic_regression(model, train, validation)))
    else:
        print(json.dumps(fine_tune(model, train, validation, options)))


if __name__ == "__main__":
    main()
