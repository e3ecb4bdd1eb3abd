"""What training and evaluation return. Shares are fractions, and a score that does not exist is None."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

from .errors import Error

Score = TypeVar("Score")


@dataclass(frozen=True)
class ClassScore:
    name: str
    examples: int
    precision: float | None
    recall: float | None
    roc_auc: float | None
    average_precision: float | None


@dataclass(frozen=True, kw_only=True)
class NumberScores:
    """With task="regression". For several columns, an evaluation has their means."""

    r2: float | None = None
    mean_absolute_error: float | None = None
    root_mean_square_error: float | None = None
    spearman: float | None = None
    weighted_kappa: float | None = None
    interval_coverage: float | None = None
    loss: float | None = None


@dataclass(frozen=True, kw_only=True)
class ColumnScores(NumberScores):
    name: str
    examples: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation(NumberScores):
    """The fields of `resnet eval --json`. Those of other tasks are None."""

    step: int
    examples: int
    skipped: int
    """Further images, which could not be decoded."""
    top1: float | None = None
    top1_interval: tuple[float, float] | None = None
    """Wilson's 95% interval, as the other intervals are."""
    top5: float | None = None
    balanced_accuracy: float | None = None
    majority_share: float | None = None
    calibration_error: float | None = None
    f1: float | None = None
    roc_auc: float | None = None
    mean_average_precision: float | None = None
    recall: float | None = None
    """With task="anomaly", the share of defective images that reach the `threshold`."""
    recall_interval: tuple[float, float] | None = None
    false_alarm_rate: float | None = None
    false_alarm_rate_interval: tuple[float, float] | None = None
    threshold: float | None = None
    per_class: list[ClassScore]
    per_column: list[ColumnScores]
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

    def __repr__(self) -> str:
        shown = {name: value for name, value in vars(self).items() if not isinstance(value, list | None)}
        return f"Evaluation({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


def evaluation_from(fields: dict[str, Any]) -> Evaluation:
    per_class = [ClassScore(**scores) for scores in fields.pop("per_class")]
    per_column = [ColumnScores(**scores) for scores in fields.pop("per_column", [])]
    fields.update({name: tuple(ends) for name, ends in fields.items() if name.endswith("_interval")})
    return Evaluation(**fields, per_class=per_class, per_column=per_column)


@dataclass(frozen=True)
class Candidate:
    """One way to make a model that pretrained="auto" has weighed."""

    pretrained: str
    resize_mode: str
    features: str
    """Which it reads: "last", "layers", "names" or "patches"; or "trained" if more layers were."""
    examples: int
    score: float | None
    """By cross-validation on `examples` training images, as `loss` is."""
    loss: float | None
    megabytes: float
    images_per_second: float | None
    chosen: bool
    why_skipped: str | None


def _required(score: Score | None, name: str) -> Score:
    if score is None:
        raise Error(f"this run's task or images give no {name}; `evaluation` has the scores that they give")
    return score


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
        return _required(self._scores().top1, "top1")

    @property
    def top1_interval(self) -> tuple[float, float]:
        return _required(self._scores().top1_interval, "top1")

    @property
    def r2(self) -> float:
        return _required(self._scores().r2, "r2")

    @property
    def roc_auc(self) -> float:
        return _required(self._scores().roc_auc, "roc_auc")

    @property
    def scored_by(self) -> str:
        return self._scores().scored_by

    def _scores(self) -> Evaluation:
        if self.evaluation is None:
            raise Error("this run evaluated nothing, so it has no scores; score it with resnet.evaluate")
        return self.evaluation
