"""Rules with helpers, and FTP conversations."""

from tests.conntrack.support import SHOW, tcp


def helped(hosts, nat=""):
    """Port 1 opens control connections. Related ones are committed, and show their origin's port in eth_src."""
    four = ":" not in hosts.client
    version, tcp_, udp_ = ("ip", "tcp", "udp") if four else ("ipv6", "tcp6", "udp6")
    follow, bind = (",nat", f",nat({nat})") if nat else ("", "")
    control = f"ct(commit,zone=1{bind},exec(set_field:7->ct_mark,set_field:9->ct_label),table=9"
    return SHOW + (
        f"{version},actions=ct(zone=1{follow},table=1)\n"
        f"table=1,priority=3,{version},ct_state=+trk+new+rel,actions=ct(commit,zone=1{follow},table=2)\n"
        f"table=1,priority=3,{version},ct_state=+trk-new+rel,actions=resubmit(,2)\n"
        f"table=1,priority=2,in_port=1,{tcp_},tp_dst=21,ct_state=+trk+new,actions={control},alg=ftp)\n"
        f"table=1,priority=2,in_port=1,{udp_},tp_dst=69,ct_state=+trk+new,actions={control},alg=tftp)\n"
        "table=1,priority=1,actions=resubmit(,9)\n"
        f"table=2,{version},ct_state=+trk+new,actions=move:ct_tp_dst[]->eth_src[32..47],resubmit(,9)\n"
        f"table=2,{version},ct_state=+trk+est,actions=move:ct_tp_dst[]->eth_src[32..47],resubmit(,9)\n"
    )


class Session:
    """A control connection. Each side counts the bytes that it sends, and those that it should get."""

    def __init__(self, client, server, client_seen=None, server_seen=None, sport=4000):
        self._heads = {1: (client, server_seen or server, sport, 21), 2: (server, client_seen or client, 21, sport)}
        self._sent, self._got = {1: 2**32 - 20, 2: 5000}, {1: 5000, 2: 2**32 - 20}
        self.opening = [self.say(1, flags="S"), self.say(2, flags="SA"), self.say(1)]

    def say(self, port, text="", arrives=None, flags="A", **fields):
        src, dst, sport, dport = self._heads[port]
        numbers = {"seq": self._sent[port] % 2**32, "ack": self._got[port] % 2**32 if "A" in flags else 0}
        self._sent[port] += len(text) + ("S" in flags)
        self._got[3 - port] += len(arrives or text) + ("S" in flags)
        return port, tcp(src, dst, flags, sport, dport, **numbers, **fields) / text.encode()


def active(address, port=5000, extended=False):
    if extended or ":" in address:
        return f"EPRT |{2 if ':' in address else 1}|{address}|{port}|\r\n"
    return f"PORT {address.replace('.', ',')},{port >> 8},{port & 255}\r\n"


def passive(address, port=5000, extended=False):
    if extended or ":" in address:
        return f"229 Entering Extended Passive Mode (|||{port}|)\r\n"
    return f"227 Entering Passive Mode ({address.replace('.', ',')},{port >> 8},{port & 255}).\r\n"
