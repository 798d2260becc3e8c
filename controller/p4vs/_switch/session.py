"""Brings up a controller on a target."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from p4vs._cache.cache import Cache, CacheSettings
from p4vs._cache.messages import Messages
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.schema import Schema
from p4vs._switch.controller import Controller, Inbox
from p4vs._targets.launch import Launch, Running, Target
from p4vs._translation.translator import Translator


@dataclass(frozen=True)
class Session:
    running: Running
    controller: Controller


@contextmanager
def started(
    target: Target, launch: Launch, translator: Translator, settings: CacheSettings, inbox: Inbox
) -> Iterator[Session]:
    messages = Messages(Schema(launch.program.p4info), launch.ports)
    with ExitStack() as stack:
        running = stack.enter_context(target.start(launch))
        client = stack.enter_context(Client(running.address, inbox.put))
        cache = Cache(translator, client, messages, target.LIMITS, settings)
        yield Session(running, Controller(inbox, client, messages, cache))
