"""Rules, groups, meters and ports: what they are, and their text.

`load` reads files. `statements` finds the statements in each, with the help of `saved` unless the file is plain.
`building` hands each to its parser (`rule_syntax`, `group_syntax` and so on) and collects a `Pipeline`, while faults go
to a `report`. `printing` leads back to text.
"""
