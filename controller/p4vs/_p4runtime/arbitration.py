"""How a controller asks to be a target's primary.

A target never promotes a backup. When the primary leaves it tells the others NOT_FOUND, with the highest election id
that it has seen, and the next primary is whoever then claims that id or a higher one.
"""

from dataclasses import dataclass

from finsy.proto import p4r

# Above p4runtime-shell's default of (1, 0), so that the shell joins as a backup.
DEFAULT_ELECTION_ID = 2 << 64
HIGHEST_ELECTION_ID = (1 << 128) - 1


def as_message(election_id: int) -> p4r.Uint128:
    high, low = divmod(election_id, 1 << 64)
    return p4r.Uint128(high=high, low=low)


def as_number(election_id: p4r.Uint128) -> int:
    return election_id.high << 64 | election_id.low


def shown(election_id: int) -> str:
    return "{},{}".format(*divmod(election_id, 1 << 64))


@dataclass(frozen=True)
class Candidacy:
    election_id: int = DEFAULT_ELECTION_ID  # the lowest that it claims
    is_standby: bool = False  # it claims nothing while there is a primary

    def claim_after(self, highest: int) -> int:
        """For a free seat. Two that see it free at once claim the same id, and the target refuses the second."""
        return min(max(self.election_id, highest + 1), HIGHEST_ELECTION_ID)
