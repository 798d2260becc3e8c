"""All the commands, in the form that the socket's threads can call."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from p4vs._conntrack.commands import connection_commands
from p4vs._control.budget_commands import BUDGET_COMMANDS
from p4vs._control.capture_commands import capture_commands
from p4vs._control.log_levels import list_levels, set_levels
from p4vs._control.moving_commands import with_moving_commands
from p4vs._control.switch_commands import COMMANDS, Answer
from p4vs._control_socket import Commands
from p4vs._errors import P4vsError
from p4vs._openflow.switch import Switch

log = logging.getLogger(__name__)

Submit = Callable[[Callable[[], None]], None]  # runs a task on the controller's thread

Subject = TypeVar("Subject")
Result = TypeVar("Result")

_EXIT_DELAY_SECONDS = 0.05  # for the reply to leave


def run_command(
    command: Callable[[Subject, Sequence[str]], Answer], subject: Subject, submit: Submit, arguments: Sequence[str]
) -> str:
    return run_work(command(subject, arguments), submit)


def run_work(work: Generator[object, None, Result], submit: Submit) -> Result:
    """From another thread, which waits while the controller's does it a piece at a time."""
    answer = Future[Result]()

    def step() -> None:
        try:
            next(work)
        except StopIteration as end:
            answer.set_result(end.value)
        except P4vsError as error:
            answer.set_exception(error)
        except Exception:
            log.exception("a control command met a fault in p4vs; please report it")
            answer.set_exception(P4vsError("the command met a fault in p4vs; the switch's log has the details"))
        else:
            submit(step)

    submit(step)
    return answer.result()


def _exit(_: Sequence[str]) -> str:
    threading.Timer(_EXIT_DELAY_SECONDS, os.kill, (os.getpid(), signal.SIGTERM)).start()
    return ""


def all_commands(switch: Switch, submit: Submit) -> Commands:
    commands = {
        name: partial(run_command, command, switch, submit) for name, command in (COMMANDS | BUDGET_COMMANDS).items()
    }
    return {
        **commands,
        **with_moving_commands(switch, connection_commands(switch.connections)),
        **capture_commands(switch),
        "vlog/set": set_levels,
        "vlog/list": list_levels,
        "exit": _exit,
    }
