"""What a user can set about the cache, and what it counts."""

from collections import Counter
from dataclasses import dataclass, field

from p4vs._conntrack.table import ConnectionLimits
from p4vs._defaults import FLOW_LIMIT, MAX_IDLE_MS, SAMPLE_LIMIT
from p4vs._drops.causes import Causes
from p4vs._ipfix.collectors import Collector
from p4vs._tenants.budgets import BudgetSetting
from p4vs._tunnels.underlay import Underlay


@dataclass(frozen=True)
class CacheSettings:
    flow_limit: int = FLOW_LIMIT
    idle_seconds: float = MAX_IDLE_MS / 1000
    connection_limits: ConnectionLimits = field(default_factory=ConnectionLimits)
    underlay: Underlay | None = None
    compile_budget: int = 0  # entries
    budgets: tuple[BudgetSetting, ...] = ()
    collectors: tuple[Collector, ...] = ()
    sample_limit: int = SAMPLE_LIMIT


@dataclass
class CacheCounts:
    upcalls: int = 0
    installed: int = 0
    evicted: int = 0
    revalidated: int = 0
    run_by_controller: int = 0
    over_flow_limit: int = 0
    table_full: int = 0
    injected: int = 0  # packets that OpenFlow controllers sent
    between_rules: int = 0  # dropped, since one pass was made before a bundle and the next would be after it
    most_megaflows: int = 0
    drop_causes: Causes = field(default_factory=Causes)
    translation_errors: Counter[str] = field(default_factory=Counter)
