"""What a packet teaches the switch, and the *subjects* that a translation can depend on beside its lookups."""

from typing import NamedTuple

from p4vs._rules.rule import Rule

Subject = tuple[str | int, ...]

ROOM_FOR_RULES: Subject = ("room",)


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


Lesson = SeenStation | LearnedRule | ShorterTimeouts
