# For `promtool test rules`. A switch is well for ten minutes, and then has every trouble at once.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="p4vs",instance="a"}', values: 1+0x10 0+0x20}
      - {series: 'p4vs_datapath_up{instance="a"}', values: 1+0x10 0+0x20}
      - {series: 'p4vs_port_link_up{instance="a",port="1"}', values: 1+0x10 0+0x20}
      - {series: 'p4vs_awaiting_rules{instance="a"}', values: 0+0x10 1+0x20}
      - {series: 'p4vs_state_unwritable{instance="a"}', values: 0+0x10 1+0x20}
      - {series: 'p4vs_controllers_configured{instance="a"}', values: 1+0x30}
      - {series: 'p4vs_controllers_connected{instance="a"}', values: 1+0x10 0+0x20}
      - {series: 'p4vs_port_masks{instance="a",port="1"}', values: 20+0x10 300+0x20}
      - {series: 'p4vs_table_entries{instance="a",table="megaflow"}', values: 10+0x10 95+0x20}
      - {series: 'p4vs_table_limit{instance="a",table="megaflow"}', values: 100+0x30}
      - {series: 'p4vs_zone_connections{instance="a",zone="5"}', values: 1+0x10 10+0x20}
      - {series: 'p4vs_zone_limit{instance="a",zone="5"}', values: 10+0x30}
      - {series: 'p4vs_port_connections{instance="a",port="1"}', values: 1+0x10 10+0x20}
      - {series: 'p4vs_port_budget{instance="a",port="1",kind="connections"}', values: 10+0x30}
      - {series: 'p4vs_slow_path_busy_seconds_total{instance="a"}', values: 0+6x10 120+60x20}
      - {series: 'p4vs_drops_total{instance="a",reason="miss_queue_full"}', values: 0+0x10 9+9x20}
      - {series: 'p4vs_forwarder_wait_seconds_total{instance="a"}', values: 0+1x10 40+30x20}
      - {series: 'p4vs_port_drops_total{instance="a",port="1",reason="tx_queue_full"}', values: 5+0x10 9+9x20}
      - {series: 'p4vs_port_drops_total{instance="a",port="1",reason="rule"}', values: 0+9x30}
      - {series: 'p4vs_revalidating{instance="a"}', values: 0+0x10 1+0x20}
      - {series: 'p4vs_start_time_seconds{instance="a"}', values: 1+0x10 2+1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m, exp_samples: []}
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 25m
        exp_samples: [{value: 16}]
