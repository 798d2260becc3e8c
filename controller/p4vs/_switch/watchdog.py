"""Has the kernel kill a controller that hangs, which frees its seat, its state and its sockets for a standby.

The timers are the kernel's, so they fire in a process that is stopped or deadlocked.
"""

import ctypes
import faulthandler
import os
import signal
import struct
from contextlib import ExitStack

from p4vs._errors import P4vsError

_CLOCK_MONOTONIC = 1
_SIGNAL_EVENT = struct.Struct("Pii48x")  # sigevent: a value, the signal, and SIGEV_SIGNAL, which is 0
_TIMES = struct.Struct("4l")  # itimerspec: the interval, and then the first time
_FEED_SECONDS = 0.1
_STACKS_SIGNAL, _STACKS_SECONDS = signal.SIGUSR2, 0.2  # they are logged this long before the kill


class Watchdog(ExitStack):
    """It watches from the first `feed`."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._library, self._next_feed = ctypes.CDLL("librt.so.1", use_errno=True), 0.0
        faulthandler.register(_STACKS_SIGNAL)
        self.callback(faulthandler.unregister, _STACKS_SIGNAL)
        self._timers = self._timer(_STACKS_SIGNAL, seconds), self._timer(signal.SIGKILL, seconds + _STACKS_SECONDS)

    def _timer(self, sent: signal.Signals, seconds: float) -> tuple[ctypes.c_void_p, bytes]:
        timer = ctypes.c_void_p()
        if self._library.timer_create(_CLOCK_MONOTONIC, _SIGNAL_EVENT.pack(0, sent, 0), ctypes.byref(timer)):
            raise P4vsError(f"--watchdog cannot have a timer ({os.strerror(ctypes.get_errno())}); raise `ulimit -i`")
        self.callback(self._library.timer_delete, timer)
        return timer, _TIMES.pack(0, 0, *divmod(round(seconds * 10**9), 10**9))

    def feed(self, now: float) -> None:
        if now >= self._next_feed:
            self._next_feed = now + _FEED_SECONDS
            for timer, times in self._timers:
                self._library.timer_settime(timer, 0, times, None)
