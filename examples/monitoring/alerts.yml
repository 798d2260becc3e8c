# `p4vs doctor --unixctl PATH` on the switch's host says more about each, and what to do.
groups:
  - name: p4vs
    rules:
      - alert: P4vsSwitchDown
        expr: up{job="p4vs"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The switch does not answer"}
      - alert: P4vsDatapathDied
        expr: p4vs_datapath_up == 0 or increase(p4vs_datapath_restarts_total[15m]) > 0
        labels: {severity: critical}
        annotations: {summary: "The datapath has died, and its connections are lost"}
      - alert: P4vsLinkDown
        expr: p4vs_port_link_up == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Port {{ $labels.port }} has no link"}
      - alert: P4vsAwaitingRules
        expr: p4vs_awaiting_rules == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The controller still waits for its rules"}
      - alert: P4vsStateUnwritable
        expr: p4vs_state_unwritable == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The state cannot be written, so rule changes are refused"}
      - alert: P4vsNoOpenFlowController
        expr: p4vs_controllers_connected == 0 and p4vs_controllers_configured > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No OpenFlow controller is connected"}
      - alert: P4vsMaskGrowth
        expr: p4vs_port_masks >= 256 or rate(p4vs_port_narrowed_total[2m]) > 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Port {{ $labels.port }} has too many masks"}
      - alert: P4vsTableNearlyFull
        expr: p4vs_table_entries{table!="microflow"} / p4vs_table_limit >= 0.9
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The table {{ $labels.table }} is nearly full"}
      - alert: P4vsZoneNearlyFull
        expr: p4vs_zone_connections / p4vs_zone_limit >= 0.9
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Connection zone {{ $labels.zone }} is nearly full"}
      - alert: P4vsPortOverBudget
        expr: >-
          rate(p4vs_port_over_budget_total[2m]) > 0
          or p4vs_port_connections / ignoring (kind) p4vs_port_budget{kind="connections"} >= 0.9
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Port {{ $labels.port }} is at a budget"}
      - alert: P4vsSlowPathSaturated
        expr: rate(p4vs_slow_path_busy_seconds_total[2m]) >= 0.9
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The controller has no time to spare"}
      - alert: P4vsUpcallsDropped
        expr: rate(p4vs_drops_total{reason=~"miss_queue_full|miss_timeout|cpu_queue_full|controller_not_reading|controller_busy"}[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "New flows lose packets as {{ $labels.reason }}"}
      - alert: P4vsSharedCore
        expr: rate(p4vs_forwarder_wait_seconds_total[2m]) >= 0.1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The forwarding thread waits for its CPU"}
      - alert: P4vsPacketsLost
        expr: rate(p4vs_port_drops_total{reason=~"rx_queue_full|tx_queue_full|tx_over_mtu|no_buffer|ct_table_full|ct_zone_full|ct_port_full|ct_nat_spent|translation_limit|too_many_passes"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Port {{ $labels.port }} loses packets as {{ $labels.reason }}"}
      - alert: P4vsRevalidationBehind
        expr: min_over_time(p4vs_revalidating[5m]) == 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The cache does not catch up with rule changes"}
      - alert: P4vsRestarting
        expr: changes(p4vs_start_time_seconds[15m]) >= 3
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The controller keeps restarting"}
