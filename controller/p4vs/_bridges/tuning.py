"""The keys of the root row's `other_config`, which are for the whole switch."""

import os
import re
from dataclasses import replace

from p4vs._bridges.words import Complaints, is_true
from p4vs._cache.cache import Cache
from p4vs._defaults import MOST_SLEEP
from p4vs._flow.words import quoted
from p4vs._ovsdb.rows import Configuration
from p4vs._translation.fabric import Fabric

_SUBJECT = "other_config"
_MOST_TAGS = 2


def waits_for_rules(configuration: Configuration) -> bool:
    return is_true(configuration.other_config, "flow-restore-wait")


def forwarding_cores(configuration: Configuration) -> str | None:
    """As `--cores` has them. It is read only at the start."""
    if not (text := configuration.other_config.get("pmd-cpu-mask")):
        return None
    cpus = os.cpu_count() or 1
    mask = int(text, 16) if re.fullmatch("(0[xX])?[0-9a-fA-F]{1,256}", text) else 1 << cpus
    if mask >> cpus:
        advice = f"write a mask in hex of CPUs 0 to {cpus - 1}"
        Complaints().add(_SUBJECT, f"pmd-cpu-mask={quoted(text)} is ignored where it names no CPU; {advice}")
    return ",".join(str(core) for core in range(cpus) if mask >> core & 1) or None


def longest_sleep(configuration: Configuration) -> int:
    """As `--max-sleep` has it. It too is read only at the start."""
    return Complaints().number(_SUBJECT, configuration.other_config, "pmd-maxsleep", MOST_SLEEP) or 0


class Tuning:
    """A key that is absent leaves what the command line set."""

    def __init__(self, cache: Cache, fabric: Fabric) -> None:
        self._cache, self._fabric = cache, fabric
        self._given, self._given_vlan_limit = cache.settings, fabric.pipeline.vlan_limit
        self._was_waiting = False

    def follow(self, configuration: Configuration, complaints: Complaints) -> bool:
        """Whether every megaflow must be revalidated."""
        words, cache = configuration.other_config, self._cache
        if is_true(words, "hw-offload"):
            complaints.lack(_SUBJECT, "hardware offload")
        if any(datapath.ct_zones for datapath in configuration.datapaths.values()):
            complaints.lack("ct_zones", "timeout policies")
        flow_limit, idle_ms, tags = (
            complaints.number(_SUBJECT, words, key, 1 << 31) for key in ("flow-limit", "max-idle", "vlan-limit")
        )
        settings = replace(
            cache.settings,
            flow_limit=self._given.flow_limit if flow_limit is None else flow_limit,
            idle_seconds=idle_ms / 1000 if idle_ms else self._given.idle_seconds,
        )
        if settings != cache.settings:
            cache.settings, cache.flow_limit = settings, settings.flow_limit
            cache.leave_room_for_compiled()
        before = self._fabric.pipeline.vlan_limit
        self._fabric.set_vlan_limit(self._given_vlan_limit if tags is None else min(tags or _MOST_TAGS, _MOST_TAGS))
        return self._fabric.pipeline.vlan_limit != before

    def end_wait_if_asked(self, configuration: Configuration) -> None:
        was_waiting, self._was_waiting = self._was_waiting, waits_for_rules(configuration)
        if was_waiting and not self._was_waiting and self._cache.is_waiting:
            self._cache.end_wait()
