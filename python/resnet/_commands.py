"""What `resnet train`, `eval` and `export` do, as functions."""

from __future__ import annotations

import json
import os
from functools import partial
from typing import TYPE_CHECKING

from . import _native
from ._keywords import lists_keywords, spelt
from ._progress import run_watched
from ._results import Candidate, Evaluation, TrainResult, evaluation_from
from .errors import UsageError
from .settings import EvaluateSettings, ExportSettings, Path, TrainSettings

if TYPE_CHECKING:
    from typing_extensions import Unpack


@lists_keywords("Train")
def train(
    data: Path | None = None, /, *, progress: bool = True, **settings: Unpack[TrainSettings]
) -> TrainResult:
    """Trains a model on the folder, archive or list `data`, or resumes the run in `model_dir`.

    By default `model_dir` is under runs/, and named after the data.

    On Ctrl-C the run is saved before KeyboardInterrupt is raised, and the same call goes on from there.
    """
    if data is not None:
        if settings.get("data_dir") is not None:
            raise UsageError("name the data by its path or by data_dir, not both")
        settings["data_dir"] = data
    text, folder, checkpoint, report, exported = run_watched(
        partial(_native.train, spelt(settings)), progress
    )
    fields = json.loads(text)
    scores, test, candidates = fields.pop("evaluation"), fields.pop("test"), fields.pop("candidates")
    return TrainResult(
        **fields,
        evaluation=evaluation_from(scores) if scores else None,
        test=evaluation_from(test) if test else None,
        candidates=[Candidate(**each) for each in candidates],
        model_dir=os.fsdecode(folder),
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
