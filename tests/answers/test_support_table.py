from pathlib import Path

from p4vs._answers.support_table import support_table


def test_the_page_is_what_the_code_says():
    assert (Path(__file__).parents[2] / "docs/support.md").read_text() == support_table()
