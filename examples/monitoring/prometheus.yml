# For `p4vs run ... --metrics 9464`. Start with `prometheus --config.file=prometheus.yml`.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: p4vs
    static_configs:
      - targets: ["127.0.0.1:9464"]
