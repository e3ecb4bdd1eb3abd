"""The PyTorch side of finetune.py: a plain timm script, or logistic regression on the features.

The script has timm's own augmentation, AdamW, one epoch of warm-up and a cosine. It scores once, at the end,
and prints one JSON object with `top1`.
"""

import argparse
import json
from pathlib import Path

import timm
import torch
from sklearn.linear_model import LogisticRegression
from timm.optim import create_optimizer_v2
from timm.scheduler import CosineLRScheduler
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

EPOCHS = 10
BATCH_SIZE = 32
WEIGHT_DECAY = 0.05
LABEL_SMOOTHING = 0.1


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True, help="holds train/ and validation/")
    parser.add_argument("--pretrained", required=True)
    parser.add_argument("--image_size", type=int, default=224)
    parser.add_argument("--learning_rate", type=float, default=1e-3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--logistic_regression", action="store_true")
    return parser.parse_args()


def channels_last(images: torch.Tensor) -> torch.Tensor:
    return images.contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def features_of(model: torch.nn.Module, data: ImageFolder) -> torch.Tensor:
    model.eval()
    parts = [
        model.forward_head(model.forward_features(channels_last(images)), pre_logits=True)
        for images, _ in DataLoader(data, BATCH_SIZE)
    ]
    return torch.cat(parts)


def fine_tune(model: torch.nn.Module, train: ImageFolder, rate: float) -> None:
    batches = DataLoader(train, BATCH_SIZE, shuffle=True)
    optimizer = create_optimizer_v2(model, "adamw", lr=rate, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = CosineLRScheduler(optimizer, EPOCHS * len(batches), warmup_t=len(batches), t_in_epochs=False)
    model.train()
    step = 0
    for _ in range(EPOCHS):
        for images, labels in batches:
            step += 1
            schedule.step_update(step)
            loss = cross_entropy(model(channels_last(images)), labels, label_smoothing=LABEL_SMOOTHING)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()


def main() -> None:
    options = parse_arguments()
    torch.manual_seed(options.seed)
    model = timm.create_model(f"hf-hub:{options.pretrained}", pretrained=True)
    config = timm.data.resolve_data_config({"img_size": options.image_size}, model=model)
    augmented = not options.logistic_regression
    train = ImageFolder(
        options.data_dir / "train", timm.data.create_transform(**config, is_training=augmented)
    )
    validation = ImageFolder(options.data_dir / "validation", timm.data.create_transform(**config))
    model.reset_classifier(len(train.classes))
    model.to(memory_format=torch.channels_last)
    if options.logistic_regression:
        fitted = LogisticRegression(max_iter=5000).fit(features_of(model, train), train.targets)
        answers = torch.tensor(fitted.predict(features_of(model, validation)))
    else:
        fine_tune(model, train, options.learning_rate)
        answers = model.get_classifier()(features_of(model, validation)).argmax(1)
    print(json.dumps({"top1": (answers == torch.tensor(validation.targets)).double().mean().item()}))


if __name__ == "__main__":
    main()
