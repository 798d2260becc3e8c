"""Random rules, groups and meters in every spelling of the language. Some are wrong, as a person's would be."""

from p4vs._flow import fields as f
from p4vs._flow import forms
from p4vs._flow.field_names import parse_subfield
from p4vs._flow.match import SHORTHANDS
from p4vs._flow.slots import ADDED_FIELDS

_UNSENDABLE = ("tun_ttl", "tun_tos", "skb_priority", "actset_output", *(added.name for added in ADDED_FIELDS))
FIELDS = [field for field in f.FIELDS if field.option in (None, 0, 63) and field.name not in _UNSENDABLE]
_CONTEXTS = {
    f.IS_TAGGED: ["dl_vlan=5", "vlan_tci=0x1000/0x1000"],
    f.IS_IPV4: ["ip", "eth_type=0x800", "tcp"],
    f.IS_IPV6: ["ipv6", "udp6"],
    f.IS_IP: ["ip", "ipv6"],
    f.IS_ARP: ["arp", "rarp"],
    f.IS_TCP: ["tcp", "tcp6"],
    f.IS_UDP: ["udp", "ip,nw_proto=17"],
    f.IS_SCTP: ["sctp", "sctp6"],
    f.IS_ICMP: ["icmp"],
    f.IS_ICMPV6: ["icmp6"],
    f.IS_MPLS: ["mpls", "mplsm"],
    f.IS_ND: ["icmp6,icmp_type=135", "icmp6,icmpv6_type=136,icmpv6_code=0"],
    f.IS_ND_SOLICIT: ["icmp6,icmp_type=135"],
    f.IS_ND_ADVERT: ["icmp6,icmp_type=136"],
    f.HAS_CONNECTION: ["ip,ct_state=+est,ct_nw_proto=6", "ipv6,ct_state=+trk-inv,ct_nw_proto=17", "ip,ct_state=+trk"],
}
_WORDS = {
    forms.PORT: "1 77 LOCAL 65534 CONTROLLER",
    forms.FRAGMENT: "no yes first later not_later",
    forms.TCP_FLAGS: "+syn-ack syn|ack 0x12/0x17 0 +[200]",
    forms.CT_STATE: "+trk-new +est+rpl-inv 0x22/0x23 -trk +snat-dnat+trk",
    forms.TUNNEL_FLAGS: "+oam -oam 1/1",
    forms.PACKET_TYPE: "(0,0)",
}
_HASHED = "eth_src nw_src nw_dst symmetric_l3 symmetric_l4 symmetric_l3l4 symmetric_l3l4+udp"
_LINK_CHOICES = "modulo_n hash_threshold hrw iter_hash"
_PLAIN_ACTIONS = """1 output:2 output=3 output(4) LOCAL in_port normal flood all table output:normal output:none
    controller CONTROLLER:99 output:controller output(port=1,max_len=100) output(max_len=14,port=local)
    output(port=all,max_len=99) output(port=1,max_len=3) enqueue:1:2 enqueue(local,7) enqueue:3q4 set_queue:5 pop_queue
    group:3 resubmit:2 resubmit(,9) resubmit(3,4) resubmit(,8,ct) note:00.1f note:0a0b note exit
    mod_dl_src:2:0:0:0:0:A mod_dl_dst=ff:ff:ff:ff:ff:ff mod_nw_src:1.2.3.4 mod_nw_dst:5.6.7.8 mod_nw_tos:32 mod_nw_tos:1
    mod_nw_ecn:2 mod_nw_ttl:9 set_nw_ttl:0 mod_tp_src:80 mod_tp_dst:0x35 mod_vlan_vid:7 set_vlan_vid:4095 mod_vlan_pcp:3
    set_vlan_pcp:8 strip_vlan pop_vlan push_vlan:0x8100 push_vlan:0x88a8 push_vlan:0x800 dec_ttl dec_ttl(1,2)
    push_mpls:0x8847 pop_mpls:0x800 set_mpls_label:77 set_mpls_tc(3) set_mpls_ttl:9 dec_mpls_ttl set_tunnel:5
    set_tunnel:0x123456789 set_tunnel64:1 delete_field:tun_metadata0 delete_field:reg0 ct_clear fin_timeout
    fin_timeout(idle_timeout=3,hard_timeout=4) check_pkt_larger(1500)->reg0[3] check_pkt_larger(1)->reg0[]"""


class Spellings:
    def __init__(self, rng):
        self.rng = rng
        self._needs = []

    def pick(self, words):
        return self.rng.choice(words.split())

    def some(self, *words):
        return ",".join(self.rng.sample(words, self.rng.randint(0, len(words))))

    def number(self, width):
        value = self.rng.choice((0, 1, (1 << width) - 1, self.rng.getrandbits(width), self.rng.getrandbits(width)))
        return self.rng.choice((str(value), hex(value), f"0{value:o}")) if width <= 32 else hex(value)

    def field(self):
        field = self.rng.choice(FIELDS)
        self._needs.append(field.prerequisite)
        return field

    def name(self, field):
        return self.rng.choice((field.name, *field.aliases))

    def value(self, field, masked=False):
        if field.form in _WORDS:
            return self.pick(_WORDS[field.form])
        width = 32 if field.option is not None else field.width
        is_address = field.form in (forms.MAC, forms.IPV4, forms.IPV6)
        value, mask = self.rng.getrandbits(width), self.rng.getrandbits(width) | 1
        if not masked or self.rng.random() > (0.4 if field.maskable else 0.03):
            return field.form.format_value(value) if is_address else self.number(width)
        if field.form is forms.IPV6 or (field.form is forms.IPV4 and self.rng.random() < 0.6):
            host_bits = self.rng.randrange(width)
            return f"{field.form.format_value(value >> host_bits << host_bits)}/{width - host_bits}"
        return "/".join(map(field.form.format_value if is_address else hex, (value & mask, mask)))

    def subfield(self, width=None, whole=False):
        field = self.field()
        while field.width < (width or 1) or not field.wire_names:
            self._needs.pop()
            field = self.field()
        name = self.rng.choice((self.name(field), *field.wire_names))
        width = width or (field.width if whole else self.rng.randint(1, min(field.width, 64)))
        start = self.rng.randint(0, min(field.width, 128) - width) if width <= 128 else 0
        if width == field.width:
            return name + self.rng.choice(("[]", "")), width
        return (f"{name}[{start}]" if width == 1 else f"{name}[{start}..{start + width - 1}]"), width

    def term(self):
        if self.rng.random() < 0.1:
            name, width = self.subfield()
            if (field := parse_subfield(name).field).maskable and field.form not in _WORDS:
                return f"{name if '[' in name else name + '[]'}={self.number(width)}"
        field = self.field()
        return f"{self.name(field)}={self.value(field, masked=True)}"

    def action(self, depth=0):
        if self.rng.random() < 0.45:
            return self.pick(_PLAIN_ACTIONS)
        makers = (self.set_field, self.set_field, self.copy, self.learn, self.ct, self.choice, self.report)
        if depth < 3 and self.rng.random() < 0.1:
            return f"clone({self.actions(depth + 1)})"
        return self.rng.choice(makers)()

    def actions(self, depth=0):
        return ",".join(self.action(depth) for _ in range(self.rng.randint(1, 2)))

    def set_field(self):
        field = self.field()
        if field.name.startswith("dl_vlan"):  # ovs-ofctl would send these as writes to in_port
            return self.set_field()
        return f"set_field:{self.value(field, masked=True)}->{self.name(field)}"

    def copy(self):
        name, width = self.subfield()
        kind = self.pick("load move push pop output")
        if kind in ("load", "move"):
            return f"{kind}:{self.number(width) if kind == 'load' else self.subfield(width)[0]}->{name}"
        return f"{kind}:{name if '[' in name else name + '[]'}"

    def learn(self):
        settings = "table=7 priority=9 idle_timeout=3 hard_timeout=4 fin_idle_timeout=5 fin_hard_timeout=6 cookie=0x77"
        words = [self.some(*settings.split(), "send_flow_rem", "delete_learned", "limit=3", "result_dst=reg1[2]")]
        words.append(self.rng.choice(("", "eth_type=0x800,nw_proto=6", "dl_type=0x86dd", "in_port=LOCAL")))
        for _ in range(self.rng.randint(0, 2)):
            name, width = self.subfield(whole=self.rng.random() < 0.3)
            source, field = self.subfield(width)[0], self.rng.choice(FIELDS)
            specs = (name, f"{name}={source}", f"{field.name}={self.value(field)}", f"output:{name}")
            words.append(self.rng.choice((*specs, f"load:{source}->{name}", f"load:{self.number(width)}->{name}")))
        return f"learn({','.join(words)})"

    def ct(self):
        self._needs.append(self.rng.choice((f.IS_IPV4, f.IS_IPV6, f.IS_TCP)))
        spans = "=1.1.1.1 =1.1.1.1-1.1.1.9:5-9 =1.1.1.1:80 =fd00::1 =[fd00::1]-[fd00::2]:7 =fd00::2-fd00::1 ="
        flags = self.some("persistent", self.pick("hash random"))
        nat = f"nat({self.pick('src dst')}{self.pick(spans).rstrip('=')},{flags})"
        writes = "set_field:1/3->ct_mark load:5->NXM_NX_CT_LABEL[64..95] move:reg0[]->ct_mark[] load:1->reg0[]"
        zone = self.pick("zone=0 zone=9 zone=reg3[0..15] zone=NXM_NX_REG4[16..31]")
        others = (self.pick("table=9 force alg=ftp alg=tftp table=0"), zone, f"exec({self.pick(writes)})")
        commit = "commit," * (self.rng.random() < 0.8)
        return f"ct({commit}{self.some(*others, self.rng.choice((nat, nat, 'nat', f'exec({nat})')))})"

    def choice(self):
        head, members = f"{self.pick(_HASHED)},{self.rng.randrange(99)}", self.some("1", "2", "LOCAL")
        tail = f"{self.pick('members slaves')}:{members}"
        return self.rng.choice(
            (
                f"bundle({head},{self.pick('hrw active_backup')},ofport,{tail})",
                f"bundle_load({head},hrw,ofport,{self.subfield(16)[0]},{tail})",
                f"multipath({head},{self.pick(_LINK_CHOICES)},{self.pick('1 4 17')},3,reg2[4..7])",
            )
        )

    def report(self):
        if self.rng.random() < 0.5:
            reason = self.pick("action no_match invalid_ttl action_set group packet_out")
            arguments = self.some(f"reason={reason}", "max_len=9", "id=3", "userdata=01.ff", "pause", "meter_id=2")
            return f"controller({arguments})"
        numbers = ("collector_set_id=1", "obs_domain_id=2", "obs_point_id=3", "sampling_port=4")
        return f"sample(probability={self.pick('1 65535 0')},{self.some(*numbers, self.pick('ingress egress'))})"

    def instructions(self):
        if self.rng.random() < 0.05:
            other = self.pick("note:01 conjunction(1,3/2) 1")
            return self.some("conjunction(7,1/2)", "conjunction(0x10, 64/64)", other)
        tail = ("clear_actions", f"write_actions({self.action()})", "write_metadata:0x10/0xf0", "goto_table:9")
        words = ["meter:1"] * (self.rng.random() < 0.1) + [self.actions()]
        return ",".join(words + [word for word in tail if self.rng.random() < 0.1])

    def rule(self, priority):
        self._needs = []
        terms = [self.term() for _ in range(self.rng.randint(0, 2))]
        actions = self.instructions() if self.rng.random() < 0.7 else "drop"
        needs = [each for each in self._needs if each in _CONTEXTS and self.rng.random() < 0.95]
        context = self.rng.choice(_CONTEXTS[needs[0]] if needs else (*SHORTHANDS, "", "eth", "dl_vlan=3,tcp"))
        settings = self.some("importance=3", "cookie=0x2a", "idle_timeout=5", "hard_timeout=6", "send_flow_rem")
        return f"table=3,priority={priority},{settings},{context},{','.join(terms)} actions={actions}"

    def group(self, number):
        kind = self.pick("all select indirect ff fast_failover")
        words = [f"group_id={number},type={kind}"]
        if kind == "select":
            fields = f"fields({self.some('eth_src', 'ip_dst=255.255.0.0', 'tcp_src=0xff00', 'reg0')})"
            words.append(self.rng.choice(("", "selection_method=dp_hash", f"selection_method=hash,{fields}")))
            words.append(self.rng.choice(("", "", "selection_method_param=0x100000007")))
        for at in range(1 if kind == "indirect" else self.rng.randint(0, 3)):
            watch = self.pick("watch_port:2 watch_group=9 watch_port=controller")
            usual = {"select": self.some("weight:7", watch), "all": "", "indirect": ""}.get(kind, watch)
            setting = self.rng.choice((usual,) * 9 + ("weight=2", watch, ""))
            name = f"bucket_id:{at + 5}" * (number % 2)
            words.append(f"bucket={name},{setting},{self.rng.choice(('actions=', ''))}{self.actions()}")
        return ",".join(words)
