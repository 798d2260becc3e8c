"""Prints the ends of replicas, and stages, in Open vSwitch's datapath syntax."""

from p4vs._flow import forms
from p4vs._flow import slots as s
from p4vs._flow.port_numbers import NONE
from p4vs._translation.odp_keys import TlvMap, format_tunnel
from p4vs._translation.replicas import SAMPLE, Encapsulate, Hash, Police, Punt, Recirculate, Replica, Track, Truncate
from p4vs._translation.samples import ALWAYS, SamplePoint

_REASONS = {"no_match": 0, "action": 1, "invalid_ttl": 2, "action_set": 3, "group": 4, "packet_out": 5}
_FLAGS = s.SLOTS["tun_flags"]
_hex = forms.HEX.format_value


def format_end(replica: Replica, tlv_map: TlvMap | None) -> str:
    match replica.end:
        case Truncate(max_len):
            return f"trunc({max_len}),{replica.port}"
        case Encapsulate(tunnel):
            return f"set({format_tunnel(tunnel, _what_is_set(tunnel), tlv_map) or 'tunnel()'}),{replica.port}"
        case Punt() as punt if punt.reason == SAMPLE:
            return _format_sample(SamplePoint.of_punt(punt))
        case Punt() as punt:
            return (
                f"userspace(pid=0,controller(reason={_REASONS.get(punt.reason, punt.reason)},dont_send=0,"
                f"continuation=0,recirc_id=0,rule_cookie={_hex(punt.cookie)},controller_id={punt.controller_id},"
                f"max_len={punt.max_len}))"
            )
        case Recirculate(recirc_id):
            return f"recirc({_hex(recirc_id)})"
    return str(replica.port)


def _format_sample(point: SamplePoint) -> str:
    report = (
        f"userspace(pid=0,flow_sample(probability={point.probability},collector_set_id={point.collector_set},"
        f"obs_domain_id={point.domain},obs_point_id={point.point},"
        f"output_port={0xFFFFFFFF if point.out_port == NONE else point.out_port},"
        f"{'egress' if point.is_egress else 'ingress'}))"
    )
    return (
        report if point.probability == ALWAYS else f"sample(sample={point.probability / ALWAYS:.1%},actions({report}))"
    )


def format_stage(stage: Track | Police | Hash) -> str:
    match stage:
        case Police(meter):
            return f"meter({meter})"
        case Hash(basis, symmetric):
            return f"hash({'sym_l4' if symmetric else 'l4'}({basis}))"
    return _call("ct", *_track_arguments(stage))


def _what_is_set(tunnel: int) -> int:
    present = s.SLOTS["tun_options"].get(tunnel)
    options = s.bits_of(*(f"tun_metadata{number}" for number in range(present.bit_length()) if present >> number & 1))
    return sum(slot.mask for slot in s.TUNNEL_SLOTS if tunnel & slot.mask) & (~_FLAGS.mask | tunnel) | options


def _call(name: str, *arguments: str) -> str:
    return f"{name}({','.join(arguments)})" if arguments else name


def _track_arguments(track: Track) -> list[str]:
    arguments = ["force_commit" if track.force else "commit"] if track.commit else []
    if track.zone:
        arguments.append(f"zone={track.zone}")
    if track.mark[1]:
        arguments.append(f"mark={_hex(track.mark[0])}/{_hex(track.mark[1])}")
    if track.label[1]:
        arguments.append(f"label={forms.HEX.format(*track.label, s.SLOTS['ct_label'].width)}")
    if track.helper:
        arguments.append(f"helper={track.helper}")
    if track.nat:
        arguments.append(str(track.nat))
    return arguments
