# The parts to add to your own configuration. The alerts and the dashboard expect the job to be called agentmem.
rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: agentmem
    scrape_interval: 30s
    authorization:
      # Beside this file: agentmem key create --label=prometheus --role=metrics >agentmem.key
      credentials_file: agentmem.key
    static_configs:
      # Each server directly, never a load balancer: counters are per process.
      - targets: ["127.0.0.1:8422"]
