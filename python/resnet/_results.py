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
    """What was scored: "validation", "test" or "train" images, or the last by "cross_validation"."""
    optimistic: bool = False
    """These images helped to choose the model or its calibration, so the scores are a little high."""


def evaluation_from(fields: dict[str, Any]) -> Evaluation:
    per_class = [ClassScore(**scores) for scores in fields.pop("per_class")]
    interval = tuple(fields.pop("top1_interval"))
    return Evaluation(**fields, per_class=per_class, top1_interval=interval)


@dataclass(frozen=True)
class Candidate:
    """One way to make a model that pretrained="auto" has weighed."""

    pretrained: str
    resize_mode: str
    features: str
    """Which it reads: "last" or "layers"; or "trained" if more than the classifier was."""
    examples: int
    score: float | None
    """By cross-validation on `examples` training images, as `loss` is."""
    loss: float | None
    megabytes: float
    images_per_second: float | None
    chosen: bool
    why_skipped: str | None


@dataclass(frozen=True)
class TrainResult:
    step: int
    """Of the model that the run has left."""
    train_loss: float | None
    evaluation: Evaluation | None
    test: Evaluation | None
    """Of the same model, where the data has a test split beside what `evaluation` is of."""
    candidates: list[Candidate] = field(repr=False)
    classifier_top1: float | None
    """After fine-tuning: the classifier's score before any other layer was trained."""
    synthetic: bool
    model_dir: str
    checkpoint_path: str | None
    report_path: str | None
    export_path: str | None
    dtype: str = "fp32"
    """The type that the run trains in: "fp32", "bf16" or "fp16"."""

    @property
    def top1(self) -> float:
        """The share of right answers, on the images that `scored_by` names."""
        return self._scores().top1

    @property
    def top1_interval(self) -> tuple[float, float]:
        return self._scores().top1_interval

    @property
    def scored_by(self) -> str:
        return self._scores().scored_by

    def _scores(self) -> Evaluation:
        if self.evaluation is None:
            raise Error("this run evaluated nothing, so it has no top1; score it with resnet.evaluate")
        return self.evaluation
