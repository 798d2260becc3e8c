"""The numbers that tell OpenFlow's versions and extensions apart."""

V10, V13, V14, V15 = VERSIONS = (1, 4, 5, 6)
NICIRA, ONF, NETRONOME = 0x2320, 0x4F4E4600, 0x154D
EXPERIMENTER = 0xFFFF
