"""Numbers that the wire formats and OpenFlow fix."""

ETH_IPV4 = 0x0800
ETH_ARP = 0x0806
ETH_RARP = 0x8035
ETH_IPV6 = 0x86DD
ETH_SLOW = 0x8809  # LACP and its kin
ETH_MPLS = 0x8847
ETH_MPLS_MULTICAST = 0x8848
ETH_VLAN = 0x8100
ETH_QINQ = 0x88A8
ETH_NONE = 0x05FF  # an 802.3 frame with no SNAP header to give it a type
VLAN_TPIDS = (ETH_VLAN, ETH_QINQ)
MPLS_TYPES = (ETH_MPLS, ETH_MPLS_MULTICAST)

ICMP = 1
TCP = 6
UDP = 17
ICMPV6 = 58
SCTP = 132

BFD_PORT = 3784

ND_SOLICIT, ND_ADVERT = 135, 136

# Parts of a TCI. A flow uses the wire's DEI bit to say that there is a tag.
TCI_VID = 0x0FFF
TCI_PRESENT = 0x1000
TCI_PCP = 0xE000
TCI_PCP_SHIFT = 13

# Parts of an MPLS label stack entry.
MPLS_TTL = 0xFF
MPLS_BOS = 0x100
MPLS_TC_SHIFT, MPLS_LABEL_SHIFT = 9, 12

CT_NEW, CT_EST, CT_REL, CT_RPL, CT_INV, CT_TRK, CT_SNAT, CT_DNAT = (1 << bit for bit in range(8))
