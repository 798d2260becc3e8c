"""A few files of os-ken's switch tests. `python -m tests.controllers` runs them all, beside Open vSwitch."""

from tests.controllers.switch_suite import P4VS, PASSED, run_suite, suite_files

FILES = ("^match/00_IN_PORT", "^action/17_PUSH_VLAN.json", "^action/20_POP_MPLS", "^action/25_SET_FIELD/03_ETH_DST")
ATTEMPTS = 3  # the suite waits only 3 s for each answer, which a busy machine can miss


def test_p4vs_passes_a_sample_of_the_suite(tmp_path):
    files = suite_files(FILES)
    assert len(files) == len(FILES)
    complaints = {}
    for _ in range(ATTEMPTS):
        verdicts = run_suite(P4VS, files, tmp_path / "suite.log")
        complaints = {case: verdicts[case] for case in complaints or verdicts if verdicts[case] != PASSED}
        if not complaints:
            break
    assert verdicts and not complaints
