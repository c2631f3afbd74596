# An MCP tool's error travels in an HTTP 200, so failures are counted by operation, not by status.
groups:
  - name: agentmem
    rules:
      # /metrics reads the database, so this covers a lost database too.
      - alert: AgentmemDown
        expr: up{job="agentmem"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Check the server, its database and the scrape key."

      - alert: AgentmemFailing
        expr: |
          sum by (instance) (rate(agentmem_operations_total{outcome=~"internal|unavailable"}[10m]))
            / sum by (instance) (rate(agentmem_operations_total[10m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of operations fail on {{ $labels.instance }}. Its log has the details."

      # The second half catches the first refusal: a counter is born at 1, which is no increase.
      - alert: AgentmemWritesRefused
        expr: |
          sum by (instance) (
            increase(agentmem_operations_total{outcome=~"storage_full|over_quota"}[15m]) > 0
            or (agentmem_operations_total{outcome=~"storage_full|over_quota"} unless agentmem_operations_total offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a write, for a quota or a full disk."

      - alert: AgentmemRateLimiting
        expr: sum by (instance) (rate(agentmem_http_requests_total{status="429"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps answering 429. Its log names the key."

      - alert: AgentmemSearchSlow
        expr: |
          histogram_quantile(0.95,
            sum by (instance, le) (rate(agentmem_operation_seconds_bucket{operation="search"}[10m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Searches take over 0.5 s on {{ $labels.instance }}. Check its CPU and AGENTMEM_CACHE_MB."

      - alert: AgentmemEmbeddingsDown
        expr: agentmem_embeddings_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} searches by keyword only. /ready says why."

      # The LLM's health and the queue are in the database, so every replica reports the same.
      - alert: AgentmemLlmDown
        expr: min by (job) (agentmem_llm_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls to the LLM fail. `agentmem test-llm` says why, and clears this once it works.

      - alert: AgentmemJobsLate
        expr: max by (job) (agentmem_job_delay_seconds) > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A job has been due for over 15 minutes. Check that a worker runs.

      - alert: AgentmemJobsFailed
        expr: max by (job) (agentmem_jobs{status="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Jobs have run out of attempts. See why, and retry them, in the console.

      # With no backup yet the timestamp is 0, which is late too.
      - alert: AgentmemBackupLate
        expr: |
          time() - agentmem_backup_timestamp_seconds > agentmem_backup_interval_seconds
            and agentmem_backup_interval_seconds > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The scheduled backup of {{ $labels.instance }} is an hour late."

      # A purge rewrites the file, which needs its size again. On PostgreSQL the free space is NaN, and this is silent.
      - alert: AgentmemDiskLow
        expr: agentmem_disk_free_bytes < agentmem_database_bytes + 500e6
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} has little room beyond one more copy of the database."
