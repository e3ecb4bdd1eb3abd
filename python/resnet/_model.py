"""Predicting with a trained model."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._images import Content, NeedsRange, OneImage, content_of, each_image
from ._keywords import lists_keywords, spell_one, spelt
from ._progress import Display, run_watched
from .errors import Error, UsageError
from .settings import LoadSettings, Path

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Prediction:
    index: int
    label: str
    probability: float
    present: bool
    """Whether the model decides on this class, under any thresholds."""


@dataclass(frozen=True)
class Estimate:
    column: str
    value: float
    interval: tuple[float, float] | None
    """It holds the true value nine times in ten. None if no held-out errors have shown it."""


@dataclass(frozen=True, eq=False)
class Answer:
    """What became of one image."""

    file: str | None
    """None for an image that was in memory."""
    predictions: list[Prediction]
    """The classes that the model decides on, and then the likeliest others."""
    unknown: bool | None
    """Whether the image is unlike the training images. None until `resnet calibrate --unknown` has run."""
    error: str | None
    """Why the image could not be used, with errors="keep"."""
    _embedding: NDArray[np.float32] | None = field(repr=False)
    estimates: list[Estimate]
    """With task="regression", one for each column."""
    score: float | None
    """With task="anomaly", how far the image is from the good ones."""
    anomalous: bool | None
    familiarity: float | None
    """The score behind `unknown`."""

    @property
    def value(self) -> float:
        """That of the only column. For a model of several, read `estimates`."""
        return self._only_estimate().value

    @property
    def interval(self) -> tuple[float, float] | None:
        return self._only_estimate().interval

    @property
    def label(self) -> str:
        """The first prediction's. For a model of several labels, read `labels`."""
        return self._first().label

    @property
    def probability(self) -> float:
        return self._first().probability

    @property
    def labels(self) -> list[str]:
        """Those that are present: one, or with task="multilabel" any number."""
        self._first()
        return [prediction.label for prediction in self.predictions if prediction.present]

    @property
    def embedding(self) -> NDArray[np.float32]:
        """What the classifier reads."""
        if self._embedding is None:
            raise Error(self.error or "no embeddings were asked for; pass embeddings=True to predict")
        return self._embedding

    def _only_estimate(self) -> Estimate:
        if len(self.estimates) != 1:
            raise Error(self.error or f"this model predicts {len(self.estimates)} numbers; read `estimates`")
        return self.estimates[0]

    def _first(self) -> Prediction:
        if self.estimates or self.score is not None:
            raise Error(f"this model has no classes; read `{'estimates' if self.estimates else 'anomalous'}`")
        if not self.predictions:
            raise Error(self.error or "this model has no classifier; train one with fine_tune=True")
        return self.predictions[0]


def _inputs(images: Iterable[OneImage], call: _native.Call) -> Iterator[tuple[bool, Content]]:
    """Whether each is a path, and then that path or its content."""
    # A generator may fill one array again for each frame, before the batch has run.
    may_reuse_arrays = not isinstance(images, list | tuple | np.ndarray)
    for image in images:
        if not isinstance(image, str | os.PathLike):
            content = content_of(image)
            is_borrowed = isinstance(image, np.ndarray) and isinstance(content, np.ndarray)
            yield False, np.array(content) if is_borrowed and may_reuse_arrays else content
            continue
        files = _native.images_at(spell_one("a path", image), call)
        if not files:
            raise Error(f"{image}: holds no image files; check the path")
        yield from ((True, file) for file in files)


def _count(images: Iterable[OneImage]) -> int:
    """0 if it is not known beforehand, as with a folder."""
    return len(images) if isinstance(images, Sized) and len(images) > 1 else 0


class Model:
    """A trained model, from `load`. It gives the answers of `resnet predict`, to any number of threads."""

    def __init__(self, classifier: _native.Classifier) -> None:
        self._classifier = classifier
        self.classes: tuple[str, ...] = tuple(json.loads(classifier.classes()))
        self.dtype: str = classifier.dtype()
        """The type that the network runs in: "fp32", "bf16" or "fp16"."""

    def predict(
        self,
        images: OneImage | Iterable[OneImage],
        *,
        top_k: int = 5,
        embeddings: bool = False,
        tta: bool = False,
        batch_size: int = 16,
        errors: Literal["raise", "keep"] = "raise",
        progress: bool = True,
    ) -> list[Answer]:
        """Returns an answer for each image, in order.

        images: one or many of: the path of a file or a folder, a file's bytes, a PIL image, or an array of
            uint8 RGB, RGBA or grey, [height, width, channels]. An array of four axes is a batch.
        embeddings: also keep each answer's `embedding`.
        tta: average several views of each image.
        errors: with "keep", an image that cannot be read gets an answer with an `error`, and the rest go on.
        """
        if top_k < 1 or batch_size < 1:
            raise UsageError(f"top_k and batch_size must be at least 1, not {top_k} and {batch_size}")
        if errors not in ("raise", "keep"):
            raise UsageError(f'errors takes "raise" or "keep", not {errors!r}')
        if not self.classes and not embeddings:
            raise Error(
                "this model has no classifier; train one with fine_tune=True, or pass embeddings=True"
            )

        call = _native.Call()
        images = each_image(images)
        inputs = _inputs(images, call)
        answers: list[Answer] = []
        with Display(progress) as display:
            # A batch at a time, so that few images are in memory and Ctrl-C is heard between batches.
            while batch := list(islice(inputs, batch_size)):
                outputs = self._classifier.predict(batch, top_k, bool(tta), bool(embeddings), call)
                display.show_messages(call)
                for (is_path, content), output in zip(batch, outputs, strict=True):
                    cause, scores, numbers, alarm, doubt, features = output
                    file = os.fsdecode(content) if is_path and isinstance(content, bytes) else None
                    if cause and isinstance(content, NeedsRange):
                        cause = content.cause
                    error = f"{file or f'image {len(answers)}'}: {cause}" if cause else None
                    if error and errors == "raise":
                        raise Error(f'{error}. Pass errors="keep" to go on with the other images')
                    embedding = np.array(features, np.float32) if features else None
                    estimates = [Estimate(self.classes[i], *number) for i, number in enumerate(numbers)]
                    score, anomalous = alarm or (None, None)
                    familiarity, unknown = doubt or (None, None)
                    predictions = self._predictions(scores)
                    answers.append(
                        Answer(
                            file,
                            predictions,
                            unknown,
                            error,
                            embedding,
                            estimates,
                            score,
                            anomalous,
                            familiarity,
                        )
                    )
                display.show_progress("Predicting", len(answers), _count(images), "images")
        return answers

    def _predictions(self, scores: list[tuple[int, float, bool]]) -> list[Prediction]:
        return [Prediction(index, self.classes[index], chance, present) for index, chance, present in scores]


@lists_keywords("Load")
def load(path: Path | None = None, /, *, progress: bool = True, **settings: Unpack[LoadSettings]) -> Model:
    """Opens the run, export or checkpoint at `path`, or else published `pretrained` weights.

    `classes=["cat", "dog"]` makes a classifier of those names, with no training.
    """
    if path is not None:
        if settings.get("model_dir") is not None:
            raise UsageError("name the model by its path or by model_dir, not both")
        settings["model_dir"] = path
    return Model(run_watched(partial(_native.Classifier, spelt(settings)), progress))
