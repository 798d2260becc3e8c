"""What a packet teaches the switch, and the *subjects* that a translation can depend on beside its lookups."""

from typing import NamedTuple

from p4vs._rules.rule import Rule

Subject = tuple[str | int, ...]

ROOM_FOR_RULES: Subject = ("room",)
REFLECTIONS: Subject = ("reflections",)


def station(vlan: int, mac: int) -> Subject:
    return "station", vlan, mac


def learned_rule(rule: Rule) -> Subject:
    return "rule", *rule.identity


def rules_with_cookie(table: int, cookie: int) -> Subject:
    return "cookie", table, cookie


def group(group_id: int) -> Subject:
    return "group", group_id


def bucket(group_id: int, bucket_id: int) -> Subject:
    return "bucket", group_id, bucket_id


def link(port: int) -> Subject:
    return "link", port


def bond(port: int) -> Subject:
    return "bond", port


def share(port: int, number: int) -> Subject:
    return "share", port, number


def admission(port: int) -> Subject:
    return "admission", port


def mirror(key: str) -> Subject:
    return "mirror", key


def traffic(port: int) -> Subject:
    return "traffic", port


def received(port: int) -> Subject:
    return "received", port


def sent(port: int) -> Subject:
    return "sent", port


def meter(meter_id: int) -> Subject:
    return "meter", meter_id


def recirculation(recirc_id: int) -> Subject:
    return "recirculation", recirc_id


class SeenStation(NamedTuple):
    vlan: int
    mac: int
    port: int
    bridge: int = 0

    @property
    def subject(self) -> Subject:
        return station(self.vlan, self.mac)


class LearnedRule(NamedTuple):
    rule: Rule
    bridge: int = 0

    @property
    def subject(self) -> Subject:
        return learned_rule(self.rule)


class ShorterTimeouts(NamedTuple):
    rule: Rule
    idle: int
    hard: int
    bridge: int = 0

    @property
    def subject(self) -> Subject:
        return "timeouts", *self.rule.identity, self.idle, self.hard


class Announcement(NamedTuple):
    """A gratuitous ARP that may come back round a bond. It is never known, since each one starts a timer."""

    vlan: int
    mac: int
    bridge: int = 0

    @property
    def subject(self) -> Subject:
        return "announcement", self.vlan, self.mac


class Heard(NamedTuple):
    """A frame for LACP or BFD. It is never known, since each one must reach its session."""

    protocol: str
    port: int
    bridge: int = 0

    @property
    def subject(self) -> Subject:
        return "heard", self.port


Lesson = SeenStation | LearnedRule | ShorterTimeouts | Announcement | Heard
