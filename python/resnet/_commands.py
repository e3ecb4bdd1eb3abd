"""What `resnet train`, `eval` and `export` do, as functions."""

from __future__ import annotations

import json
import os
from functools import partial
from typing import TYPE_CHECKING

from . import _native
from ._keywords import lists_keywords, spelt
from ._progress import run_watched
from ._results import Evaluation, TrainResult, evaluation_from
from .settings import EvaluateSettings, ExportSettings, TrainSettings

if TYPE_CHECKING:
    from typing_extensions import Unpack


@lists_keywords("Train")
def train(*, progress: bool = True, **settings: Unpack[TrainSettings]) -> TrainResult:
    """Trains or fine-tunes a model, or resumes the run in `model_dir`.

    On Ctrl-C the run is saved before KeyboardInterrupt is raised, and the same call goes on from there.
    """
    text, checkpoint, report, exported = run_watched(partial(_native.train, spelt(settings)), progress)
    fields = json.loads(text)
    scores = fields.pop("evaluation")
    return TrainResult(
        **fields,
        evaluation=evaluation_from(scores) if scores else None,
        checkpoint_path=os.fsdecode(checkpoint) or None,
        report_path=os.fsdecode(report) or None,
        export_path=os.fsdecode(exported) or None,
    )


@lists_keywords("Evaluate")
def evaluate(*, progress: bool = True, **settings: Unpack[EvaluateSettings]) -> Evaluation:
    """Scores the model in `model_dir`, or `pretrained`, on every image of a split."""
    return evaluation_from(json.loads(run_watched(partial(_native.evaluate, spelt(settings)), progress)))


@lists_keywords("Export")
def export(*, progress: bool = True, **settings: Unpack[ExportSettings]) -> str:
    """Writes a new version of a model in `export_dir`, and returns its folder."""
    return os.fsdecode(run_watched(partial(_native.export, spelt(settings)), progress))
