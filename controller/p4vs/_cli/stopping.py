"""Turns the first stop signal into one KeyboardInterrupt, at a point where unwinding is safe."""

import signal
import time
from functools import partial
from types import FrameType

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)  # `run` takes SIGHUP for itself
_RETRY_SECONDS = 0.001
_PATIENCE_SECONDS = 2  # a call that lasts this long is waiting, and holds no lock


def unwind_on_stop_signals() -> None:
    for each in _STOP_SIGNALS:
        if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:  # as under nohup
            signal.signal(each, _stop)


def _stop(number: int, frame: FrameType | None) -> None:
    """Ignores later signals, so that they cannot cut the clean-up short."""
    for each in _STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    _unwind(time.monotonic() + _PATIENCE_SECONDS, number, frame)


def _unwind(deadline: float, number: int, frame: FrameType | None) -> None:
    if not _is_in_grpc(frame) or time.monotonic() >= deadline:
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise KeyboardInterrupt
    if number != signal.SIGALRM:
        signal.signal(signal.SIGALRM, partial(_unwind, deadline))
        # It repeats, since Python misses a signal that comes just before a call blocks.
        signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS, _RETRY_SECONDS)


def _is_in_grpc(frame: FrameType | None) -> bool:
    """An exception there can leave a lock held, and the clean-up then waits for it for ever."""
    while frame and frame.f_globals.get("__package__") != "grpc":
        frame = frame.f_back
    return frame is not None
