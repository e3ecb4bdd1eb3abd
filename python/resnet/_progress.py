"""Shows the library's messages and progress, and lets Ctrl-C stop its work."""

import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from tqdm import tqdm

from . import _native

Result = TypeVar("Result")

SECONDS_BETWEEN_LOOKS = 0.1
SECONDS_BEFORE_A_BAR = 0.5


class Display:
    """Messages always show, since some are warnings. The bar needs a terminal or a notebook."""

    def __init__(self, progress: bool) -> None:
        self._draws = (
            progress and sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        )
        self._bar: tqdm | None = None
        self._activity = ""

    def __enter__(self) -> "Display":
        return self

    def __exit__(self, *_: object) -> None:
        self._hide_bar()

    def show_messages(self, call: _native.Call) -> None:
        for line in call.take_messages():
            tqdm.write(line, file=sys.stderr)

    def show_progress(self, activity: str, done: int, total: int, unit: str, detail: str = "") -> None:
        ended = 0 < total <= done
        if ended or activity != self._activity or (self._bar is not None and done < self._bar.n):
            self._hide_bar()
        if ended or not activity or not self._draws:
            return
        if self._bar is None:
            self._activity = activity
            self._bar = tqdm(
                desc=activity,
                initial=done,
                total=total or None,
                unit="B" if unit == "bytes" else f" {unit}",
                unit_scale=unit == "bytes",
                leave=False,
                delay=SECONDS_BEFORE_A_BAR,
            )
        self._bar.set_postfix_str(detail, refresh=False)
        self._bar.update(done - self._bar.n)

    def _hide_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None


def _follow(future: Future[Result], call: _native.Call, display: Display) -> None:
    ended = False
    while not ended:
        ended = bool(wait([future], SECONDS_BETWEEN_LOOKS).done)
        display.show_messages(call)
        display.show_progress(*call.progress())


def run_watched(work: Callable[[_native.Call], Result], progress: bool) -> Result:
    """Runs `work` on another thread, because Python handles signals only while its main thread is free.

    Whatever interrupts the wait is raised again once the work has stopped and saved.
    """
    call = _native.Call()
    with Display(progress) as display, ThreadPoolExecutor(1, "resnet") as worker:
        try:
            future = worker.submit(work, call)
            _follow(future, call, display)
        except BaseException:
            call.request_stop()
            worker.shutdown()
            display.show_messages(call)
            raise
    return future.result()
