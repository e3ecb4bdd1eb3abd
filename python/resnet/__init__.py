"""Trains, fine-tunes, evaluates and exports image classifiers, and predicts with them."""

from . import _native, settings
from ._commands import evaluate, export, train
from ._model import Answer, Estimate, Model, Prediction, load
from ._results import Candidate, ClassScore, ColumnScores, Evaluation, TrainResult
from .errors import Error, UsageError

__version__: str = _native.version
__all__ = [
    "Answer",
    "Candidate",
    "ClassScore",
    "ColumnScores",
    "Error",
    "Estimate",
    "Evaluation",
    "Model",
    "Prediction",
    "TrainResult",
    "UsageError",
    "evaluate",
    "export",
    "load",
    "settings",
    "train",
]
