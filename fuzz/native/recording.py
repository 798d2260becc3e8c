"""What the real controller says to the real datapath."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import grpc
from finsy.proto import p4r
from google.protobuf.message import Message


class _Recorder(
    grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor, grpc.StreamStreamClientInterceptor
):
    def __init__(self) -> None:
        self.requests: list[Message] = []

    def _noted(self, method: str, request: Message | bytes) -> Message | bytes:
        name = method.rpartition("/")[2].replace("StreamChannel", "StreamMessage")
        encoded = request if isinstance(request, bytes) else request.SerializeToString()
        self.requests.append(getattr(p4r, f"{name}Request").FromString(encoded))
        return request

    def intercept_unary_unary(self, continuation: Callable[..., Any], details: Any, request: Any) -> Any:
        return continuation(details, self._noted(details.method, request))

    def intercept_unary_stream(self, continuation: Callable[..., Any], details: Any, request: Any) -> Any:
        return continuation(details, self._noted(details.method, request))

    def intercept_stream_stream(self, continuation: Callable[..., Any], details: Any, requests: Iterable[Any]) -> Any:
        return continuation(details, (self._noted(details.method, request) for request in requests))


@contextmanager
def recorded_requests() -> Iterator[list[Message]]:
    """Of every client that connects meanwhile."""
    recorder, connect = _Recorder(), grpc.insecure_channel
    with patch("grpc.insecure_channel", lambda *given: grpc.intercept_channel(connect(*given), recorder)):
        yield recorder.requests
