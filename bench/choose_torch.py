"""The peer of `resnet train` with no flags: SigLIP 2's features in PyTorch, and LogisticRegressionCV.

It prints one JSON object with `top1`.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder
from transformers import SiglipVisionModel

NETWORK = "google/siglip2-base-patch16-224"
SIDE = 224
BATCH_SIZE = 32


@torch.inference_mode()
def features_of(model: torch.nn.Module, data: ImageFolder, dtype: torch.dtype) -> np.ndarray:
    parts = [model(images.to(dtype)).pooler_output for images, _ in DataLoader(data, BATCH_SIZE)]
    return torch.cat(parts).float().numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True, help="holds train/ and validation/")
    parser.add_argument("--dtype", choices=["bf16", "fp32"], required=True)
    options = parser.parse_args()
    dtype = torch.bfloat16 if options.dtype == "bf16" else torch.float32
    model = SiglipVisionModel.from_pretrained(NETWORK, dtype=dtype).eval()
    prepare = transforms.Compose(
        [transforms.Resize((SIDE, SIDE)), transforms.ToTensor(), transforms.Normalize(0.5, 0.5)]
    )
    train, validation = (ImageFolder(options.data_dir / split, prepare) for split in ("train", "validation"))
    classifier = make_pipeline(StandardScaler(), LogisticRegressionCV(max_iter=1000))
    classifier.fit(features_of(model, train, dtype), train.targets)
    print(json.dumps({"top1": classifier.score(features_of(model, validation, dtype), validation.targets)}))


if __name__ == "__main__":
    main()
