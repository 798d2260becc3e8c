"""One P4Runtime session with device 1, as its primary."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Self, cast

import grpc
from finsy.proto import p4i, p4r, p4r_grpc, rpc_code, rpc_status

from p4vs._errors import LostError, OutrankedError, P4vsError
from p4vs._p4runtime import batches, encoding
from p4vs._p4runtime.arbitration import DEFAULT_ELECTION_ID, as_message, as_number, shown
from p4vs._p4runtime.channels import Address, open_channel
from p4vs._p4runtime.encoding import Entities, Outgoing
from p4vs._p4runtime.packet_in import PacketIn
from p4vs_compiler.p4c import P4Program

DEVICE_ID = 1
ELECTION_ID = as_message(DEFAULT_ELECTION_ID)
UPDATES_A_REQUEST = 1000
_CONNECT_SECONDS, _CALL_SECONDS, _LEAVE_SECONDS = 10, 60, 2
_RETURNS_TICKETS = ("p4vs-returns-tickets", "1")
_SIGNS_OF_LOSS = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
_COOKIE_ONLY = p4r.GetForwardingPipelineConfigRequest.COOKIE_ONLY
_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", 256 << 20),
    ("grpc.max_metadata_size", 1 << 20),  # a failed write reports on each update there
    ("grpc.absolute_max_metadata_size", 2 << 20),
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
)

Listener = Callable[[PacketIn | P4vsError], None]


def write_request(kind: p4r.Update.Type.ValueType, entities: Entities) -> p4r.WriteRequest:
    return p4r.WriteRequest.FromString(_encoded_write(ELECTION_ID, kind, entities))


def _encoded_write(election_id: p4r.Uint128, kind: p4r.Update.Type.ValueType, entities: Entities) -> bytes:
    start = p4r.WriteRequest(device_id=DEVICE_ID, election_id=election_id).SerializeToString()
    return start + encoding.updates(kind, entities)


def update_errors(error: grpc.RpcError) -> list[p4r.Error]:
    """One for each update of a failed write; none if the request failed as a whole."""
    for key, value in cast(Iterable[tuple[str, bytes]], error.trailing_metadata() or ()):
        if key == "grpc-status-details-bin":
            return [p4r.Error.FromString(detail.value) for detail in rpc_status.Status.FromString(value).details]
    return []


def close_channel(channel: grpc.Channel) -> None:
    """gRPC waits for ever on a call that Ctrl-C interrupted at the wrong moment, so we wait only a while."""
    closer = threading.Thread(target=channel.close, daemon=True)
    closer.start()
    closer.join(_LEAVE_SECONDS)


class Client:
    """`listener` gets each packet-in, and an error if the session ends, on a thread of the client's."""

    # For one that outlives its target.
    is_down = False
    term = 0  # it changes with the target

    def __init__(
        self,
        address: Address,
        listener: Listener,
        *,
        returns_tickets: bool = True,
        election_id: p4r.Uint128 = ELECTION_ID,
    ) -> None:
        self.address, self.election_id = str(address), election_id
        self.listener = listener
        self._headers = ((batches.HEADER, "1"), *[_RETURNS_TICKETS] * returns_tickets)
        self._may_batch = False
        self._channel = open_channel(address, _CHANNEL_OPTIONS)
        self._stub = p4r_grpc.P4RuntimeStub(self._channel)
        self._write: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary("/p4.v1.P4Runtime/Write")
        self._outgoing: SimpleQueue[Outgoing | None] = SimpleQueue()
        self.on_digest: Callable[[p4r.DigestList], None] = lambda _: None  # called like `listener`
        self._closing = False
        self._receiver: threading.Thread | None = None

    def __enter__(self) -> Self:
        try:
            self._become_primary()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._end_stream()
        close_channel(self._channel)

    def _end_stream(self) -> None:
        self._closing = True
        self._outgoing.put(None)
        if self._receiver:  # once the target has ended the stream, the next client finds the seat free
            self._receiver.join(_LEAVE_SECONDS)

    def start_returning_tickets(self) -> None:
        """That is said as a stream opens, so it opens another. A target that awaits us then reads its ports."""
        self._end_stream()
        self._outgoing, self._closing, self._may_batch = SimpleQueue(), False, False
        self._headers += (_RETURNS_TICKETS,)
        self._become_primary()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ValueError:
            if self._closing:  # another thread closed the channel, having found the target dead
                raise self._lost() from None
            raise
        except grpc.RpcError as error:
            if error.code() in _SIGNS_OF_LOSS:
                raise self._lost() from None
            if error.code() == grpc.StatusCode.PERMISSION_DENIED and self._receiver:
                raise self._deposed() from None
            raise P4vsError(f"the target at {self.address} says {error.code().name}: {error.details()}") from None

    def _lost(self) -> P4vsError:
        may_need_tls = not (self._receiver or self.address.startswith(("unix:", "ssl:")))
        advice = "start one with `p4vs datapath`" + ", or write ssl:HOST:PORT if it serves TLS" * may_need_tls
        return LostError(f"no P4Runtime target answers at {self.address}; {advice}")

    def await_answer(self) -> None:
        request = p4r.GetForwardingPipelineConfigRequest(device_id=DEVICE_ID, response_type=_COOKIE_ONLY)
        try:  # the stream has no deadline, so first see that something answers
            self._stub.GetForwardingPipelineConfig(request, timeout=_CONNECT_SECONDS, wait_for_ready=True)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.FAILED_PRECONDITION:  # which only says that it has no program yet
                with self._explained():
                    raise

    def advisories(self) -> Generator[p4r.MasterArbitrationUpdate, None, None]:
        """What the target tells a backup: at once, and whenever its primary changes. It needs no session."""
        self.await_answer()
        requests, heard = (
            SimpleQueue[p4r.StreamMessageRequest | None](),
            SimpleQueue[p4r.StreamMessageResponse | None](),
        )
        requests.put(p4r.StreamMessageRequest(arbitration=p4r.MasterArbitrationUpdate(device_id=DEVICE_ID)))
        incoming = self._stub.StreamChannel(iter(requests.get, None))

        def listen() -> None:  # on a thread, since a signal must not interrupt gRPC
            with suppress(grpc.RpcError):
                for message in incoming:
                    heard.put(message)
            heard.put(None)

        threading.Thread(target=listen, name="advisories", daemon=True).start()
        try:
            yield from (each.arbitration for each in iter(heard.get, None) if each.HasField("arbitration"))
        finally:
            requests.put(None)
        with self._explained():
            next(incoming, None)  # raises its error again
        raise self._lost()

    def _become_primary(self) -> None:
        self.await_answer()
        claim = p4r.MasterArbitrationUpdate(device_id=DEVICE_ID, election_id=self.election_id)
        self._outgoing.put(p4r.StreamMessageRequest(arbitration=claim))
        outgoing = batches.coalesced(self._outgoing, lambda: self._may_batch)
        incoming = self._stub.StreamChannel(outgoing, metadata=self._headers)
        try:
            is_primary = next(incoming).arbitration.status.code == rpc_code.OK
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
                with self._explained():
                    raise
            is_primary = False
        if not is_primary:
            raise self._outranked()
        self._may_batch = batches.HEADER in dict(cast(Iterable[tuple[str, str]], incoming.initial_metadata() or ()))
        self._receiver = threading.Thread(target=self._receive, args=(incoming,), name="p4runtime", daemon=True)
        self._receiver.start()

    def _outranked(self) -> P4vsError:
        return OutrankedError(
            f"another controller holds the target at {self.address}, and election id "
            f"{shown(as_number(self.election_id))} does not outrank it; stop it, or give --standby or --election-id"
        )

    def _deposed(self) -> P4vsError:
        return OutrankedError(
            f"another controller has taken the target at {self.address}, with an election id above "
            f"{shown(as_number(self.election_id))}, so this one stops; to wait behind it, give --standby"
        )

    def _receive(self, incoming: Iterator[p4r.StreamMessageResponse]) -> None:
        end = self._lost()
        try:
            for message in incoming:
                if message.HasField("packet"):
                    self.listener(PacketIn.of(message.packet))
                elif message.other.type_url == batches.TYPE:
                    for packet in batches.packet_ins(message.other.value):
                        self.listener(packet)
                elif message.HasField("digest"):
                    self.on_digest(message.digest)
                elif message.HasField("error"):
                    end = P4vsError(f"the target at {self.address} refused a packet-out: {message.error.message}")
                    break
                elif message.arbitration.status.code != rpc_code.OK:
                    end = self._deposed()
                    break
        except grpc.RpcError:
            pass
        if not self._closing:
            self.listener(end)

    def send(self, message: Outgoing) -> None:
        self._outgoing.put(message)

    def write(self, kind: p4r.Update.Type.ValueType, entities: Entities) -> dict[int, p4r.Error]:
        """The updates that failed, by index. The rest are applied, in any order."""
        failed = {}
        for start in range(0, len(entities), UPDATES_A_REQUEST):
            with self._explained():
                try:
                    request = _encoded_write(self.election_id, kind, entities[start : start + UPDATES_A_REQUEST])
                    self._write(request, timeout=_CALL_SECONDS)
                except grpc.RpcError as error:
                    if not (errors := update_errors(error)):
                        raise
                    failed.update({start + i: each for i, each in enumerate(errors) if each.canonical_code})
        return failed

    def read(self, entities: Iterable[p4r.Entity]) -> Iterator[p4r.Entity]:
        return self.read_request(p4r.ReadRequest(entities=entities))

    def read_request(self, request: p4r.ReadRequest) -> Iterator[p4r.Entity]:
        request.device_id = DEVICE_ID
        with self._explained():
            for response in self._stub.Read(request, timeout=_CALL_SECONDS):
                yield from response.entities

    def loaded_program(self) -> P4Program | None:
        request = p4r.GetForwardingPipelineConfigRequest(device_id=DEVICE_ID)
        with self._explained():
            try:
                config = self._stub.GetForwardingPipelineConfig(request, timeout=_CALL_SECONDS).config
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.FAILED_PRECONDITION:
                    raise
                return None
        return None if config.p4info == p4i.P4Info() else P4Program(config.p4_device_config, config.p4info)

    def load(self, program: P4Program) -> None:
        """Also empties the tables."""
        request = p4r.SetForwardingPipelineConfigRequest(
            device_id=DEVICE_ID,
            election_id=self.election_id,
            action=p4r.SetForwardingPipelineConfigRequest.VERIFY_AND_COMMIT,
            config=p4r.ForwardingPipelineConfig(p4info=program.p4info, p4_device_config=program.device_config),
        )
        with self._explained():
            self._stub.SetForwardingPipelineConfig(request, timeout=_CALL_SECONDS)
