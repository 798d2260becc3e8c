"""The commands that show drops and flow logs."""

import json
from collections.abc import Generator, Sequence

from p4vs._drops.report import heaviest_causes
from p4vs._drops.text import format_drops
from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import UNDERLAY, UNDERLAY_NAME, parse_port
from p4vs._flow.words import quoted
from p4vs._openflow.switch import Switch

JSON_FORMAT = 1


def show_drops(switch: Switch, arguments: Sequence[str]) -> Generator[object, None, str]:
    words = [word for word in arguments if word != "--json"]
    if len(words) > 1 or any(word.startswith("--") for word in words):
        raise P4vsError("write drops/show [--json] [PORT]")
    names = {number: port.name for number, port in switch.ports.states().items()} | {UNDERLAY: UNDERLAY_NAME}
    port = parse_port(words[0], {name: number for number, name in names.items()}) if words else None
    yield from switch.counted()
    statistics = switch.statistics()
    shown = {name: statistics[name] for name in ("drops_by_port", "drop_causes", "balance")}
    if port is not None:
        if port not in names and port not in shown["drops_by_port"]:
            raise P4vsError(f"there is no port {quoted(words[0])}; `dpctl/show` lists them")
        shown["drops_by_port"] = {number: each for number, each in shown["drops_by_port"].items() if number == port}
        shown["drop_causes"] = heaviest_causes(switch.cache, port=port)
    return json.dumps({"format": JSON_FORMAT, **shown}) + "\n" if "--json" in arguments else format_drops(shown, names)


def show_flow_logs(switch: Switch, _: Sequence[str]) -> Generator[object, None, str]:
    yield None
    if not (collectors := switch.cache.settings.collectors):
        return "There is no collector; give `p4vs run` --ipfix SET=HOST:PORT.\n"
    statistics = switch.statistics()
    lines = [f"set {number}: {address[0]} port {address[1]}" for number, _, address in collectors]
    counts = statistics["ipfix"] | {"over_limit": statistics["drops"]["sample_rate"]}
    return "".join(f"{line}\n" for line in (*lines, *(f"{name}: {count}" for name, count in counts.items())))
