"""Fine-tunes a published network on photos, exports it, and classifies new ones.

Usage: python fine_tune.py PHOTOS NEW_PHOTOS
"""

import sys

import numpy as np

import resnet


def main(photos: str, new_photos: str) -> None:
    result = resnet.train(
        data_dir=photos, model_dir="run", pretrained="timm/resnet18.a1_in1k", fine_tune=True
    )
    print(f"Top-1: {result.top1:.1%}")
    for scores in resnet.evaluate(model_dir="run").per_class:
        print(f"  {scores.name}: recall {scores.recall}")

    exported = resnet.export(model_dir="run", export_dir="export", format=["safetensors", "onnx"])
    answers = resnet.load(exported).predict(new_photos, embeddings=True)
    for answer in answers:
        print(f"{answer.file}: {answer.label} ({answer.probability:.0%})")
    np.save("embeddings.npy", np.stack([answer.embedding for answer in answers]))


if __name__ == "__main__":
    main(*sys.argv[1:])
