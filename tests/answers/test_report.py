"""The page of `translate --report`."""

from html.parser import HTMLParser

from p4vs._answers.report.history import History
from tests.answers.support import HOSTILE, write_pipeline
from tests.support.command import p4vs, refusal, write_pcap
from tests.support.switch import udp

# The second rule is in every mask, but the third makes a new one for each prefix length.
FLOWS = "priority=0,actions=drop; dl_src=02:00:00:00:00:09,actions=drop; priority=9,ip,nw_dst=10.0.0.0,actions=2"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, data):
        self.texts.append(data)

    def after(self, text, count=1):
        start = self.texts.index(text) + 1
        return self.texts[start : start + count]


def report_of(folder, *inputs):
    p4vs("translate", folder, *inputs, "--report", folder / "report.html")
    return Page(folder / "report.html")


def test_the_figures_and_the_dearest_rule(tmp_path):
    write_pipeline(tmp_path, FLOWS, packets="; ".join(f"in_port=1,ip,nw_dst=10.0.0.{n}" for n in range(16)))
    page = report_of(tmp_path, "--packets", tmp_path / "packets.txt")
    assert [page.after(name) for name in ("Hit rate", "Packets", "Megaflows", "Masks")] == [
        ["68.7%"],
        ["16"],
        ["5"],
        ["4"],
    ]
    assert page.after("The rules that cost the most masks", 4)[1:] == [
        "3 masks",
        "has bits in 4",
        f"{tmp_path}/flows.txt:3",
    ]


def test_names_stay_text_and_nothing_is_loaded(tmp_path):
    folder = tmp_path / (HOSTILE.replace("/", "") + "\udcff\x1b")
    folder.mkdir()
    write_pipeline(folder, FLOWS, tables="0 </style><script>")
    capture = write_pcap(folder / "in.pcap", [(n * 10**6, udp(n)) for n in range(9)])
    page = report_of(folder, f"--pcap=1={capture}")
    assert any(text.endswith(HOSTILE.replace("/", "") + "\\udcff\\x1b") for text in page.texts)
    assert "table 0 (</style><script>)" in page.texts and "seconds" in page.texts
    assert not page.tags & {"script", "img", "link", "a"} and not page.attributes & {"src", "href"}


def test_no_packets(tmp_path):
    assert "No packets" in report_of(write_pipeline(tmp_path, ""), "--packets=/dev/null").texts


def test_a_failure_leaves_the_old_page(tmp_path):
    page = write_pipeline(tmp_path, FLOWS, packets="tpc", page="old") / "page.html"
    page.write_text("old")
    assert "did you mean" in refusal("translate", tmp_path, "--packets", tmp_path / "packets.txt", "--report", page)
    assert page.read_text() == "old"


def test_history_stays_small_and_even():
    history = History()
    for n in range(10_001):
        history.record(n % 2 == 1, n, 1, 0)
    *even, last = history.samples()
    assert 50 < len(even) < 200 and (last.packets, last.hits) == (10_001, 5000)
    assert [sample.packets for sample in even] == [even[0].packets * n for n in range(1, len(even) + 1)]
