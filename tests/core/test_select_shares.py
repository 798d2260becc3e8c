"""How a select group shares the hash's values among its buckets."""

import pytest

from p4vs._translation.handlers.groups import _shares


@pytest.mark.parametrize("weights", [(1, 2), (2, 1), (1, 3), (2, 3), (0, 1, 2)])
def test_unequal_weights_are_met_within_a_twentieth(weights):
    shares = _shares(weights)
    split = [shares.count(index) / len(shares) for index in range(len(weights))]
    assert split == pytest.approx([weight / sum(weights) for weight in weights], rel=0.05)
