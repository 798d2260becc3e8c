"""`p4vs translate` with no packets: the entries that `run` would compile ahead of traffic."""

import logging
from dataclasses import asdict, dataclass
from typing import Self

from p4vs._ahead.explorer import stand_in
from p4vs._ahead.search import Entry, Search
from p4vs._answers.describing import Describer
from p4vs._cli.formats import megaflow_data, print_json, warnings_of
from p4vs._translation.translator import Translation, Translator

log = logging.getLogger(__name__)

_MISS = "miss"


@dataclass(frozen=True)
class Coverage:
    entries: int
    holes: int
    masks: int
    rules: int  # less the clauses of conjunctions, which no packet goes through
    rules_reached: int
    branches_to_learn: int
    branches_past_budget: int

    @classmethod
    def of(cls, search: Search, translator: Translator) -> Self:
        entries, tables = search.entries, translator.memory.tables
        translations = [entry.translation for entry in entries if entry.translation]
        return cls(
            entries=len(entries),
            holes=len(entries) - len(translations),
            masks=len({entry.cube.mask for entry in entries}),
            rules=sum(not tables[rule.table].is_clause(rule) for rule in translator.memory.lives),
            rules_reached=len({step.rule for each in translations for step in each.steps} - {None}),
            branches_to_learn=search.left_to_learn,
            branches_past_budget=search.unfinished,
        )

    def __str__(self) -> str:
        share = f" ({self.rules_reached * 100 // self.rules}%)" if self.rules else ""
        return (
            f"compiled {self.entries} entries with {self.masks} masks, {self.holes} of them holes; "
            f"they cover {self.rules_reached} of {self.rules} rules{share}; "
            f"left to be learned: fragments, tunnel ports, {self.branches_to_learn} branches that learn or read "
            f"a whole field, and {self.branches_past_budget} past the budget"
        )


def _data(describer: Describer, entry: Entry) -> dict[str, object]:
    translation = entry.translation or Translation(entry.cube.mask, (), (), None)
    data = megaflow_data(describer.megaflow(stand_in(entry.cube), translation, packets=0))
    return data | {"priority": entry.priority} | ({} if entry.translation else {"actions": _MISS})


def print_compiled(search: Search, translator: Translator, as_json: bool) -> None:
    describer = Describer(translator.pipeline)
    megaflows = (_data(describer, entry) for entry in search.entries)
    if as_json:
        coverage = Coverage.of(search, translator)
        totals = {"packets": 0, "hits": 0, "masks": coverage.masks, "coverage": asdict(coverage)}
        print_json({**totals, "megaflows": list(megaflows), **warnings_of(translator.pipeline)})
    else:
        for each in megaflows:
            print(f"{each['match']}, priority:{each['priority']}, packets:0, actions:{each['actions']}")
        log_coverage(search, translator)


def log_coverage(search: Search, translator: Translator) -> None:
    log.info("%s", Coverage.of(search, translator))
