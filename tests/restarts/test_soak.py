"""A few seconds of the soak."""

import pytest

from bench.soak import VICTIMS, soak


@pytest.mark.parametrize("victim", VICTIMS)
def test_cache_and_books_are_right_after_churn_and_kills(network, victim):
    result = soak(victim, seconds=8, mean_life=1.5, rate=300)
    assert result["kills"] and result["changes"] and result["drops"]
    assert result["balance"]["unaccounted"] == 0
