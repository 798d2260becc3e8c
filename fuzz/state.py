"""Any bytes, as a state file or as one of its records, are refused with a cause or give rules that print."""

from contextlib import suppress
from pathlib import Path

from p4vs._errors import P4vsError
from p4vs._rules.load import parse_pipeline
from p4vs._rules.printing import format_rules
from p4vs._state.journal import DamagedError, parse
from p4vs._state.ledger import Ledger
from p4vs._state.restoring import restore
from p4vs._translation.translator import Translator

_FILE = (Path(__file__).parents[1] / "tests/restarts/format-1/state").read_bytes()
_LINES = [line for record in parse(_FILE, "").records for line in record.splitlines(keepends=True)]
SEEDS = (_FILE, *_LINES)
WORDS = ("given\t", "set\t", "gone\t", "null", "true", '{"Clone":{"actions":[', "1e999", "-1", "p4vs state, format ")


def check(data: bytes) -> None:
    with suppress(DamagedError, P4vsError):
        assert parse(data, "input").end <= len(data)
    with suppress(DamagedError):
        restored = restore(Ledger.of([data]), Translator(parse_pipeline("")), False, 0, 0)
        assert Ledger.of([restored.ledger.record()]) == restored.ledger
        list(format_rules(restored.translator.memory.lives))
