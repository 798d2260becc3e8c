"""Compiles megaflows ahead of traffic, from the rules alone.

Where a packet's way depends on bits that are not known yet, the search forks, with one branch for
each rule that could win. The ends of the branches are entries that overlap, in order: a packet takes
the first that it matches. A branch that is not followed to its end is a *hole*, whose packets miss
and are learned as usual.

The invariant: an entry is right for every packet that matches it and no entry before it.
"""
