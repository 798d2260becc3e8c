"""The register that holds the connections has 33 million cells."""

import pytest
from finsy.proto import p4r

from p4vs._errors import P4vsError
from p4vs._p4runtime.program import builtin_program
from tests.support.switch import switch_with, translator_for


def test_a_read_of_every_cell_is_refused_rather_than_copied():
    ids = {register.preamble.name: register.preamble.id for register in builtin_program().p4info.registers}
    with switch_with(translator_for("actions=drop")) as switch:

        def read(**entry):
            return list(switch.client.read([p4r.Entity(register_entry=entry)]))

        for every in ({}, {"register_id": ids["ct_records"]}):
            with pytest.raises(P4vsError, match="ct_records has too many cells"):
                read(**every)
        assert len(read(register_id=ids["ct_records"], index={"index": 2**25 - 1})) == 1
        assert len(read(register_id=ids["meter_version"])) == 16384
