"""Loads an exported program and translated rules into a target. Uses only gRPC and P4Runtime's own stubs."""

import argparse
import queue
import re
import sys
from pathlib import Path

import grpc
from google.protobuf import text_format
from p4.v1 import p4runtime_pb2, p4runtime_pb2_grpc

TIMEOUT_SECONDS = 60


def load(address: str, exported: Path, requests: Path, election_id: int) -> int:
    """Returns the number of updates written."""
    identity = {"device_id": 1, "election_id": p4runtime_pb2.Uint128(high=election_id)}
    config = p4runtime_pb2.ForwardingPipelineConfig(p4_device_config=(exported / "p4vs.json").read_bytes())
    text_format.Parse((exported / "p4info.txtpb").read_text(), config.p4info)
    texts = re.split(r"^# WriteRequest \d+$", requests.read_text(), flags=re.MULTILINE)[1:]
    batches = [text_format.Parse(text, p4runtime_pb2.WriteRequest()).updates for text in texts]

    outgoing: queue.Queue[p4runtime_pb2.StreamMessageRequest | None] = queue.Queue()
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        stub = p4runtime_pb2_grpc.P4RuntimeStub(channel)
        outgoing.put(p4runtime_pb2.StreamMessageRequest(arbitration=identity))
        stream = stub.StreamChannel(iter(outgoing.get, None))  # we are primary for as long as it is open
        try:
            if next(stream).arbitration.status.code:
                sys.exit("the target has seen a higher election id; raise --election-id")
            # Setting the config clears the target, except that bmv2 keeps the replicas of its groups.
            groups = {"packet_replication_engine_entry": {"multicast_group_entry": {}}}
            for response in stub.Read(
                p4runtime_pb2.ReadRequest(device_id=1, entities=[groups]), timeout=TIMEOUT_SECONDS
            ):
                deletes = [{"type": "DELETE", "entity": group} for group in response.entities]
                stub.Write(p4runtime_pb2.WriteRequest(updates=deletes, **identity), timeout=TIMEOUT_SECONDS)
            request = p4runtime_pb2.SetForwardingPipelineConfigRequest(
                action="VERIFY_AND_COMMIT", config=config, **identity
            )
            stub.SetForwardingPipelineConfig(request, timeout=TIMEOUT_SECONDS)
            for updates in batches:  # one at a time, since each may depend on those before it
                stub.Write(p4runtime_pb2.WriteRequest(updates=updates, **identity), timeout=TIMEOUT_SECONDS)
        finally:
            outgoing.put(None)
    return sum(map(len, batches))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="HOST:PORT or unix:PATH")
    parser.add_argument("exported", type=Path, help="the folder that `p4vs export` wrote")
    parser.add_argument("requests", type=Path, help="what `p4vs translate --format p4runtime` printed")
    parser.add_argument("--election-id", type=int, default=1, help="its high half")
    try:
        print(f"wrote {load(**vars(parser.parse_args()))} entries")
    except grpc.RpcError as error:
        sys.exit(f"the target says {error.code().name}: {error.details()}")
    except (OSError, text_format.ParseError) as error:
        sys.exit(str(error))
