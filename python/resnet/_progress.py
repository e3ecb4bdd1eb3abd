"""Shows the library's messages and progress, and lets Ctrl-C stop its work."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from types import FrameType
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


@contextmanager
def _ctrl_c_stops(call: _native.Call) -> Iterator[None]:
    """Ctrl-C, however often it comes, only asks the call to stop. Its exception is raised on leaving."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupts: list[BaseException] = []

    def defer(number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except BaseException as interrupt:
            interrupts.append(interrupt)
            call.request_stop()

    signal.signal(signal.SIGINT, defer)
    try:
        yield
    finally:
        # A handler may have put another in its own place.
        if signal.getsignal(signal.SIGINT) is defer:
            signal.signal(signal.SIGINT, handler)
        if interrupts:
            raise interrupts[0]


def _stop(future: Future[Result], call: _native.Call) -> None:
    """Returns only once the work has ended, whatever the handlers of other signals raise meanwhile."""
    while not future.done():
        with suppress(BaseException):
            call.request_stop()
            wait([future])


def run_watched(work: Callable[[_native.Call], Result], progress: bool) -> Result:
    """Runs `work` on another thread, because Python handles signals only while its main thread is free.

    Whatever interrupts the wait is raised again once the work has stopped and saved.
    """
    call = _native.Call()
    with _ctrl_c_stops(call), Display(progress) as display, ThreadPoolExecutor(1, "resnet") as worker:
        future = worker.submit(work, call)
        try:
            _follow(future, call, display)
        except BaseException:
            _stop(future, call)
            display.show_messages(call)
            raise
    return future.result()
