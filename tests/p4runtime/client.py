"""A bare P4Runtime client that shares no code with the controller's, and hides no error."""

import itertools
import queue
import threading

import grpc
from finsy.proto import p4r, p4r_grpc, rpc_status

from tests.p4runtime.messages import INSERT, PROGRAM, cell, group, packet_out, unordered

PATIENCE = 30
_CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}
_elections = itertools.count(100, 100)
SetConfig = p4r.SetForwardingPipelineConfigRequest


def fresh_election():
    """Far enough above all earlier ones that a test may also use its neighbours."""
    return next(_elections)


def election_id(number):
    return None if number is None else p4r.Uint128(high=number >> 64, low=number % 2**64)


def code_name(number):
    return _CODE_NAMES[number]


def details(error):
    blob = dict(error.trailing_metadata()).get("grpc-status-details-bin", b"")
    return [p4r.Error.FromString(each.value) for each in rpc_status.Status.FromString(blob).details]


def outcome(call):
    """The code's name; for a batch that failed in part, a list of each item's."""
    try:
        call()
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNKNOWN and details(error):
            return [code_name(each.canonical_code) for each in details(error)]
        return error.code().name
    return "OK"


class Client:
    def __init__(self, address, patience):
        self.patience = patience
        # A subchannel pool of its own gives each client its own connection.
        self.channel = grpc.insecure_channel(
            address, [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        )
        self.stub = p4r_grpc.P4RuntimeStub(self.channel)
        self.election, self.role = None, ""
        self._outgoing, self._incoming = queue.SimpleQueue(), queue.SimpleQueue()
        self.send = self._outgoing.put
        self.reading = threading.Event()
        self.reading.set()
        self._stream = self.stub.StreamChannel(iter(self._outgoing.get, None))
        threading.Thread(target=self._receive, daemon=True).start()

    def _receive(self):
        self._incoming.put(outcome(lambda: [self._incoming.put(each) or self.reading.wait() for each in self._stream]))

    def close(self):
        self.send(None)
        self.reading.set()
        self.channel.close()

    def next(self):
        """The stream's next message, or the name of the code that ended it."""
        return self._incoming.get(timeout=self.patience)

    def claim(self, election, role="", device=1):
        self.election, self.role = election, role
        update = {"device_id": device, "election_id": election_id(election), "role": {"name": role} if role else None}
        self.send(p4r.StreamMessageRequest(arbitration=update))
        return self.advice()

    def advice(self):
        """An arbitration update's status and election id, or the name of the code that ended the stream."""
        if isinstance(message := self.next(), str):
            return message
        update = message.arbitration
        assert (update.device_id, update.role.name) == (1, self.role), message
        highest = update.election_id.high << 64 | update.election_id.low if update.HasField("election_id") else None
        return code_name(update.status.code), highest

    def _credentials(self):
        return {"device_id": 1, "election_id": election_id(self.election), "role": self.role}

    def request(self, kind, *entities, **fields):
        updates = [{"type": kind, "entity": each} for each in entities]
        return p4r.WriteRequest(**self._credentials() | {"updates": updates} | fields)

    def try_write(self, kind, *entities, **fields):
        return outcome(lambda: self.stub.Write(self.request(kind, *entities, **fields), timeout=self.patience))

    def write(self, kind, *entities):
        assert self.try_write(kind, *entities) == "OK"

    def insert(self, *entities):
        self.write(INSERT, *entities)

    def responses(self, *filters, device=1):
        return self.stub.Read(p4r.ReadRequest(device_id=device, entities=filters), timeout=self.patience)

    def read(self, *filters, device=1):
        return unordered(each for response in self.responses(*filters, device=device) for each in response.entities)

    def try_read(self, *filters, device=1):
        return outcome(lambda: list(self.responses(*filters, device=device)))

    def state(self):
        defaults = p4r.Entity(table_entry={"is_default_action": True})
        return self.read(p4r.Entity(table_entry={}), defaults, cell(), group(0))

    def configure(self, action, cookie=None, **fields):
        config = {"p4info": PROGRAM.p4info, "p4_device_config": PROGRAM.device_config}
        config |= {} if cookie is None else {"cookie": {"cookie": cookie}}
        request = SetConfig(**self._credentials() | {"action": action, "config": config} | fields)
        return outcome(lambda: self.stub.SetForwardingPipelineConfig(request, timeout=self.patience))

    def config(self, response_type="ALL", device=1):
        request = p4r.GetForwardingPipelineConfigRequest(device_id=device, response_type=response_type)
        return self.stub.GetForwardingPipelineConfig(request, timeout=self.patience).config

    def packet_in(self):
        """The next message, which must be a packet-in, as its result and instance."""
        message = self.next()
        assert message.HasField("packet"), message
        values = {each.metadata_id: int.from_bytes(each.value) for each in message.packet.metadata}
        return values[1], values[2]

    def probe(self, choice, probe=0, small=0):
        """What the data plane answers."""
        self.send(packet_out(choice, probe, small))
        return self.packet_in()[0]
