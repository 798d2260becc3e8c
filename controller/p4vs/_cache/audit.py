"""Reads the megaflows back from the target, and checks each against the rules."""

from collections.abc import Iterator

from finsy.proto import p4r

from p4vs._cache.cache import Cache
from p4vs._cache.megaflows import Compiled, Megaflow
from p4vs._cache.messages import StoredMegaflow
from p4vs._cache.store import counts_for_others
from p4vs._megaflows.soundness import is_too_wide
from p4vs._p4runtime.encoding import parsed
from p4vs._translation.odp import format_actions, format_megaflow

_MEGAFLOWS_A_PIECE = 128


def _fault(cache: Cache, megaflow: Megaflow) -> str | None:
    translator, translation = cache.translator, cache.translate_again(megaflow)
    if isinstance(megaflow, Compiled) and not translation.mask:
        return "too wide"
    if is_too_wide(translator, megaflow.flow, megaflow.mask, translation):
        return "too wide"
    if cache.plan(megaflow.flow, translation) != megaflow.actions.key and not translation.mask & ~megaflow.mask:
        return f"wrong actions, which should be {format_actions(megaflow.flow, translation.replicas)}"
    if counts_for_others(megaflow, translation):
        return "counted for the wrong rules"
    return None if translator.can_cache(translation) else "hides something to learn"


def _differences(cache: Cache) -> list[str]:
    """Between what the target has and what was written to it."""
    messages, request = cache.messages, p4r.ReadRequest()
    request.entities.add().table_entry.table_id = messages.megaflows.id
    stored = set(map(messages.read_megaflow, cache.datapath.read_request(request)))
    entities = cache.entities(cache.megaflows) + cache.compiled_entities(cache.megaflows.compiled)
    written = {messages.read_megaflow(parsed(each)) for each in entities}

    def described(entries: set[StoredMegaflow], complaint: str) -> list[str]:
        return sorted(f"{format_megaflow(each.value, each.mask)}: {complaint}" for each in entries)

    lost = described(written - stored, "not in the target as it was written")
    return described(stored - written, "not written by this controller") + lost + cache.action_lists.differences()


def audit(cache: Cache, faults: list[str]) -> Iterator[None]:
    """Adds to `faults`. It pauses between pieces, and waits there for any revalidation."""
    faults += _differences(cache)
    for count, megaflow in enumerate(list(cache.megaflows.with_compiled())):
        if not count % _MEGAFLOWS_A_PIECE:
            yield
            while not cache.repairs.are_done:
                cache.work()
                yield
        if cache.megaflows.is_live(megaflow) and (fault := _fault(cache, megaflow)):
            faults.append(f"{format_megaflow(megaflow.flow & megaflow.mask, megaflow.mask)}: {fault}")
