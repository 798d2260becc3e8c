"""Reads flows that describe one packet each, as `ofproto/trace` takes them."""

from collections.abc import Iterator
from pathlib import Path

from p4vs._errors import P4vsError
from p4vs._flow import fields as f
from p4vs._flow import port_numbers
from p4vs._flow import slots as s
from p4vs._flow.match import Term, meaningful_bits, parse_term
from p4vs._flow.match_text import TO_INNER_TAG
from p4vs._flow.protocols import ETH_VLAN, VLAN_TPIDS
from p4vs._flow.words import quoted
from p4vs._rules.datapath_flows import is_datapath_flow, respell
from p4vs._rules.match_syntax import needed_by
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.report import Report
from p4vs._rules.text_files import content_lines, read_text
from p4vs._rules.tokens import split_argument, split_words

_INNER_TAG_NAMES = ("vlan_tci1", "dl_vlan1", "dl_vlan_pcp1")


def parse_packet(text: str, pipeline: Pipeline) -> int:
    """Fields that the text leaves out are zero; with no in_port the packet comes from no port."""
    flow = port_numbers.NONE << s.IN_PORT.offset
    words = split_words(text)
    if is_datapath_flow(words):
        words = list(respell(words))
    terms = {word: _exact_term(word, pipeline) for word in words}
    for term in terms.values():
        flow = flow & ~term.covers | term.value
    present = meaningful_bits(flow) & ~(s.L4_BITS if flow & s.FRAG_LATER else 0)
    if f.IS_ICMP.holds(flow) or f.IS_ICMPV6.holds(flow):
        present &= ~s.TP_BITS | s.ICMP_BITS
    for word, term in terms.items():
        if term.field and term.value & ~present:
            advice = f"the packet must be {needed_by(word, term.field)}"
            raise P4vsError(f"{quoted(word)} lacks its prerequisite; {advice}").within(word)
    # The datapath's style gives each tag's type as an Ethernet type before the last.
    tpids = [tpid for word in words if (tpid := s.ETH_TYPE.get(terms[word].value)) in VLAN_TPIDS]
    for shift, tpid in zip((0, TO_INNER_TAG), (*tpids, ETH_VLAN, ETH_VLAN), strict=False):
        if flow & s.VLAN_TCI.mask << shift:
            flow |= (s.VLAN_PRESENT | tpid << s.VLAN_TPID.offset) << shift
    return flow


def read_packets(path: Path, pipeline: Pipeline) -> Iterator[int]:
    report = Report()
    for line in content_lines(read_text(path), str(path), report):
        try:
            yield parse_packet(line, pipeline)
        except P4vsError as error:
            report.error(error)
    report.finish()


def _exact_term(word: str, pipeline: Pipeline) -> Term:
    name, text = split_argument(word)
    if name.lower() in _INNER_TAG_NAMES:
        if pipeline.vlan_limit < 2:
            raise P4vsError(f"{quoted(word)} is of a second tag, and only one is parsed; give --vlan-limit 2")
        outer = _exact_term(f"{name[:-1]}={text}", pipeline)
        return Term(outer.covers << TO_INNER_TAG, outer.value << TO_INNER_TAG, outer.mask << TO_INNER_TAG)
    term = parse_term(name or word, text, pipeline.port_names)
    if term.field and (not term.mask or ("/" in text and term.mask != term.covers)):
        raise P4vsError(f"{quoted(word)} is not exact; a packet has one value in each field, with no mask").within(word)
    if term.field and term.warning and term.field.name != "vlan_vid":
        raise P4vsError(f"{quoted(word)} does not fit; only the bits {term.field.stored:#x} may be set").within(word)
    return term
