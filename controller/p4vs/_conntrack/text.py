"""Connections and tuples as `ovs-appctl dpctl/dump-conntrack` writes them and `dpctl/flush-conntrack` reads them."""

import re
from ipaddress import ip_address
from socket import AF_INET, AF_INET6, inet_ntop

from p4vs._conntrack.table import ANSWERS, ASKS, IPV6, Connection, Pattern, Tuple
from p4vs._errors import P4vsError
from p4vs._flow.words import quoted

_PROTOCOLS = {1: "icmp", 2: "igmp", 6: "tcp", 17: "udp", 33: "dccp", 58: "icmpv6", 132: "sctp", 136: "udplite"}
_TCP_STATES = ("CLOSED", "SYN_SENT", "ESTABLISHED", "CLOSING", "TIME_WAIT", "TIME_WAIT")
_ANSWER_TYPES = {8: 0, 13: 14, 15: 16, 128: 129}
_QUERY_TYPES = {answer: query for query, answer in _ANSWER_TYPES.items()}
_ADDRESSES = {"ct_nw_src": 4, "ct_nw_dst": 4, "ct_ipv6_src": 6, "ct_ipv6_dst": 6}
_NUMBER_BITS = {"ct_nw_proto": 8, "ct_tp_src": 16, "ct_tp_dst": 16, "icmp_id": 16, "icmp_type": 8, "icmp_code": 8}


def _tuple_text(fields: Tuple) -> str:
    family, size = (AF_INET6, 16) if fields.kind & IPV6 else (AF_INET, 4)
    hosts = f"src={inet_ntop(family, fields.src.to_bytes(size))},dst={inet_ntop(family, fields.dst.to_bytes(size))}"
    if fields.kind & ASKS:
        return f"{hosts},id={fields.src_port},type={fields.dst_port},code=0"
    if fields.kind & ANSWERS:
        return f"{hosts},id={fields.dst_port},type={_ANSWER_TYPES[fields.src_port]},code=0"
    return f"{hosts},sport={fields.src_port},dport={fields.dst_port}"


def connection_text(connection: Connection, with_timeout: bool = False) -> str:
    original = connection.original
    parts = [_PROTOCOLS.get(original.protocol, str(original.protocol))]
    parts += [f"orig=({_tuple_text(original)})", f"reply=({_tuple_text(connection.reply)})"]
    if original.zone:
        parts.append(f"zone={original.zone}")
    if with_timeout and connection.seconds_left is not None:
        parts.append(f"timeout={connection.seconds_left}")
    if connection.mark:
        parts.append(f"mark={connection.mark}")
    if connection.label:
        parts.append(f"labels={connection.label:#x}")
    if connection.tcp_progress is not None:
        parts.append(f"protoinfo=(state={_TCP_STATES[connection.tcp_progress]})")
    if connection.helper:
        parts.append(f"helper={connection.helper}")
    return ",".join(parts)


def number(name: str, text: str, bits: int) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", text) or int(text) >> bits:
        raise P4vsError(f"{name} cannot be {quoted(text)}; write a number up to {(1 << bits) - 1}")
    return int(text)


def _address(name: str, text: str) -> int:
    try:
        if (address := ip_address(text)).version == _ADDRESSES[name]:
            return int(address)
    except ValueError:
        pass
    raise P4vsError(f"{name} cannot be {quoted(text)}; write an IPv{_ADDRESSES[name]} address")


def _terms(text: str) -> dict[str, int]:
    terms = {}
    for name, _, value in (term.partition("=") for term in text.replace(",", " ").split()):
        if name in _ADDRESSES:
            terms[name] = _address(name, value)
        elif name in _NUMBER_BITS:
            terms[name] = number(name, value, _NUMBER_BITS[name])
        else:
            known = ", ".join((*_ADDRESSES, *_NUMBER_BITS))
            raise P4vsError(f"{quoted(name)} is not a field of a tuple; write one of {known}")
    return terms


def _icmp_fields(terms: dict[str, int], is_reply: bool) -> dict[str, int]:
    """Only a query starts a connection, so the direction says which port holds what."""
    types = _QUERY_TYPES if is_reply else {query: query for query in _ANSWER_TYPES}
    id_port, type_port = ("dst_port", "src_port") if is_reply else ("src_port", "dst_port")
    if terms.get("icmp_code") or terms.get("icmp_type", min(types)) not in types:
        raise P4vsError(f"no such tuple is tracked; write icmp_code=0 and an icmp_type of {sorted(types)}")
    fields = {id_port: terms["icmp_id"]} if "icmp_id" in terms else {}
    return fields | ({type_port: types[terms["icmp_type"]]} if "icmp_type" in terms else {})


def parse_pattern(text: str, zone: int | None, is_reply: bool) -> Pattern:
    """A field that the text leaves out matches anything."""
    terms = _terms(text)
    versions = {_ADDRESSES[name] for name in terms if name in _ADDRESSES}
    if len(versions) > 1:
        raise P4vsError(f"{quoted(text)} has both IPv4 and IPv6 addresses; write one kind")
    fields = {name.rpartition("_")[2]: value for name, value in terms.items() if name in _ADDRESSES}
    plain = {"ct_nw_proto": "protocol", "ct_tp_src": "src_port", "ct_tp_dst": "dst_port"}
    fields |= {plain[name]: value for name, value in terms.items() if name in plain}
    kind, kind_mask = IPV6 * (6 in versions), IPV6 * bool(versions)
    if any(name.startswith("icmp_") for name in terms):
        fields |= _icmp_fields(terms, is_reply)
        kind, kind_mask = kind | (ANSWERS if is_reply else ASKS), kind_mask | ASKS | ANSWERS
    elif "src_port" in fields or "dst_port" in fields:
        kind_mask |= ASKS | ANSWERS
    if zone is not None:
        fields["zone"] = zone
    widths = {"src": 128, "dst": 128, "protocol": 8}
    masks = {name: (1 << widths.get(name, 16)) - 1 for name in fields}
    return Pattern(Tuple(kind=kind, **fields), Tuple(kind=kind_mask, **masks))
