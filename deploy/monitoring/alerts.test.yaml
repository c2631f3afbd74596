# promtool test rules alerts.test.yaml
# Instance "bad" has each fault. The others come close, and must stay quiet.
rule_files: [alerts.yaml]

tests:
  - name: a lost server, but not a restart or another job
    interval: 1m
    input_series:
      - {series: 'up{job="agentmem", instance="bad"}', values: 0x5}
      - {series: 'up{job="agentmem", instance="restarting"}', values: 1 1 1 1 0 0}
      - {series: 'up{job="other", instance="other"}', values: 0x5}
    alert_rule_test:
      - alertname: AgentmemDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: agentmem, instance: bad}
            exp_annotations: {summary: "bad cannot be scraped. Check the server, its database and the scrape key."}

  - name: the server's faults, but not a caller's
    interval: 1m
    input_series:
      - {series: 'agentmem_operations_total{instance="bad", outcome="ok"}', values: 0+90x30}
      - {series: 'agentmem_operations_total{instance="bad", outcome="internal"}', values: 0+4x30}
      - {series: 'agentmem_operations_total{instance="bad", outcome="unavailable"}', values: 0+4x30}
      - {series: 'agentmem_operations_total{instance="good", outcome="invalid"}', values: 0+99x30}
      - {series: 'agentmem_operations_total{instance="good", outcome="internal"}', values: 0+1x30}
    alert_rule_test:
      - alertname: AgentmemFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: Over 5% of operations fail on bad. Its log has the details.}

  - name: the first refused write and a later one, but not an old one
    interval: 1m
    input_series:
      - {series: 'agentmem_operations_total{instance="bad", outcome="storage_full"}', values: _x28 1 1 1}
      - {series: 'agentmem_operations_total{instance="again", outcome="over_quota"}', values: 1x28 2 2}
      - {series: 'agentmem_operations_total{instance="good", outcome="storage_full"}', values: 3x30}
    alert_rule_test:
      - alertname: AgentmemWritesRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: "bad refused a write, for a quota or a full disk."}
          - exp_labels: {severity: warning, instance: again}
            exp_annotations: {summary: "again refused a write, for a quota or a full disk."}

  - name: steady rate limiting, but not a burst
    interval: 1m
    input_series:
      - {series: 'agentmem_http_requests_total{instance="bad", status="429"}', values: 0+5x30}
      - {series: 'agentmem_http_requests_total{instance="burst", status="429"}', values: 0x27 900 900 900}
      - {series: 'agentmem_http_requests_total{instance="good", status="200"}', values: 0+5x30}
    alert_rule_test:
      - alertname: AgentmemRateLimiting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: bad keeps answering 429. Its log names the key.}

  - name: a tenth of searches slow, but not a hundredth
    interval: 1m
    input_series:
      - {series: 'agentmem_operation_seconds_bucket{instance="bad", operation="search", le="0.5"}', values: 0+90x30}
      - {series: 'agentmem_operation_seconds_bucket{instance="bad", operation="search", le="1.0"}', values: 0+100x30}
      - {series: 'agentmem_operation_seconds_bucket{instance="bad", operation="search", le="+Inf"}', values: 0+100x30}
      - {series: 'agentmem_operation_seconds_bucket{instance="good", operation="search", le="0.5"}', values: 0+99x30}
      - {series: 'agentmem_operation_seconds_bucket{instance="good", operation="search", le="1.0"}', values: 0+100x30}
      - {series: 'agentmem_operation_seconds_bucket{instance="good", operation="search", le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - alertname: AgentmemSearchSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: Searches take over 0.5 s on bad. Check its CPU and AGENTMEM_CACHE_MB.}

  - name: a model that stays away, but not one that is loading
    interval: 1m
    input_series:
      - {series: 'agentmem_embeddings_up{instance="bad"}', values: 0x15}
      - {series: 'agentmem_embeddings_up{instance="loading"}', values: 1x13 0 0}
    alert_rule_test:
      - alertname: AgentmemEmbeddingsDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: bad searches by keyword only. /ready says why.}

  - name: an LLM that keeps failing, but not one failed call
    interval: 1m
    input_series:
      - {series: 'agentmem_llm_up{job="bad", instance="one"}', values: 0x15}
      - {series: 'agentmem_llm_up{job="bad", instance="two"}', values: 0x15}
      - {series: 'agentmem_llm_up{job="brief", instance="one"}', values: 1x13 0 0}
    alert_rule_test:
      - alertname: AgentmemLlmDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: bad}
            exp_annotations: {summary: "Calls to the LLM fail. `agentmem test-llm` says why, and clears this once it works."}

  - name: a queue's trouble, once for all its replicas
    interval: 1m
    input_series:
      - {series: 'agentmem_job_delay_seconds{job="agentmem", instance="one"}', values: 0+60x40}
      - {series: 'agentmem_job_delay_seconds{job="agentmem", instance="two"}', values: 0+60x40}
      - {series: 'agentmem_jobs{job="agentmem", instance="one", status="queued"}', values: 9x40}
      - {series: 'agentmem_jobs{job="agentmem", instance="one", status="failed"}', values: 0x20 1x19}
      - {series: 'agentmem_jobs{job="agentmem", instance="two", status="failed"}', values: 0x20 1x19}
    alert_rule_test:
      - {alertname: AgentmemJobsLate, eval_time: 20m, exp_alerts: []}
      - {alertname: AgentmemJobsFailed, eval_time: 20m, exp_alerts: []}
      - alertname: AgentmemJobsLate
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: agentmem}
            exp_annotations: {summary: A job has been due for over 15 minutes. Check that a worker runs.}
      - alertname: AgentmemJobsFailed
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: agentmem}
            exp_annotations: {summary: "Jobs have run out of attempts. See why, and retry them, in the console."}

  - name: a missing backup, but not a recent one or a schedule that is off
    interval: 1m
    input_series:
      - {series: 'agentmem_backup_interval_seconds{instance="bad"}', values: 3600x150}
      - {series: 'agentmem_backup_timestamp_seconds{instance="bad"}', values: 0x150}
      - {series: 'agentmem_backup_interval_seconds{instance="good"}', values: 3600x150}
      - {series: 'agentmem_backup_timestamp_seconds{instance="good"}', values: 0x60 3660x60 7320x28}
      - {series: 'agentmem_backup_interval_seconds{instance="off"}', values: 0x150}
      - {series: 'agentmem_backup_timestamp_seconds{instance="off"}', values: 0x150}
    alert_rule_test:
      - alertname: AgentmemBackupLate
        eval_time: 150m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: The scheduled backup of bad is an hour late.}

  - name: no room for a rewrite, but not on PostgreSQL
    interval: 4m
    input_series:
      - {series: 'agentmem_database_bytes{instance="bad"}', values: 2e9x5}
      - {series: 'agentmem_disk_free_bytes{instance="bad"}', values: 2.2e9x5}
      - {series: 'agentmem_database_bytes{instance="good"}', values: 2e9x5}
      - {series: 'agentmem_disk_free_bytes{instance="good"}', values: 3e9x5}
      - {series: 'agentmem_database_bytes{instance="postgres"}', values: 2e9x5}
      - {series: 'agentmem_disk_free_bytes{instance="postgres"}', values: NaN NaN NaN NaN NaN NaN}
    alert_rule_test:
      - alertname: AgentmemDiskLow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: The disk of bad has little room beyond one more copy of the database.}
