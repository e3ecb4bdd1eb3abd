"""What training and evaluation return. Shares are fractions, and a score that does not exist is None."""

from dataclasses import dataclass, field
from typing import Any

from .errors import Error


@dataclass(frozen=True)
class ClassScore:
    name: str
    examples: int
    precision: float | None
    recall: float | None
    roc_auc: float | None
    average_precision: float | None


@dataclass(frozen=True)
class Evaluation:
    """The fields of `resnet eval --json`."""

    step: int
    examples: int
    skipped: int
    """Further images, which could not be decoded."""
    top1: float
    top1_interval: tuple[float, float]
    """Wilson's 95% interval."""
    top5: float | None
    loss: float | None
    balanced_accuracy: float
    majority_share: float
    calibration_error: float | None
    f1: float
    roc_auc: float | None
    mean_average_precision: float | None
    per_class: list[ClassScore] = field(repr=False)
    synthetic: bool
    """The images or the model's training data were random, so the scores mean nothing."""
    unknown: int | None = None
    """How many images the model calls unknown, if it is calibrated for that."""
    dtype: str = "fp32"
    """The type that the network ran in."""
    leaked: int = 0
    """Further images, which were left out as copies of training images."""
    scored_by: str = "validation"
    """The split that was scored: "train", "validation" or "test"."""
    optimistic: bool = False
    """These images helped to choose the model or its calibration, so the scores are a little high."""


def evaluation_from(fields: dict[str, Any]) -> Evaluation:
    per_class = [ClassScore(**scores) for scores in fields.pop("per_class")]
    interval = tuple(fields.pop("top1_interval"))
    return Evaluation(**fields, per_class=per_class, top1_interval=interval)


@dataclass(frozen=True)
class TrainResult:
    step: int
    """Of the model that the run has left."""
    train_loss: float | None
    evaluation: Evaluation | None
    classifier_top1: float | None
    """After fine-tuning: the classifier's score before any other layer was trained."""
    synthetic: bool
    checkpoint_path: str | None
    report_path: str | None
    export_path: str | None
    dtype: str = "fp32"
    """The type that the run trains in: "fp32", "bf16" or "fp16"."""

    @property
    def top1(self) -> float:
        """The share of the validation images that the model gets right."""
        if self.evaluation is None:
            raise Error("this run evaluated nothing, so it has no top1; score it with resnet.evaluate")
        return self.evaluation.top1
