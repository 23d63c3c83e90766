# Prometheus rules, for a scrape job named knowledge-mirror. Fit the ages to your schedules.
groups:
  - name: knowledge-mirror
    rules:
      - alert: MirrorDown
        expr: up{job="knowledge-mirror"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The mirror does not answer. See `journalctl -u knowledge-mirror`.
      - alert: MirrorCannotLog
        expr: increase(mirror_log_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Reads are refused because the audit log cannot be written. Check the disk.
      - alert: MirrorDiskFilling
        expr: mirror_disk_free_bytes < 2e9 or predict_linear(mirror_disk_free_bytes[6h], 86400) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The data folder's disk is nearly full, or will be within a day.
      - alert: MirrorPermissionsOld
        expr: mirror_permissions_age_seconds > 6 * 3600
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: Access that was taken away in {{ $labels.source }} may still hold in the mirror.
      - alert: MirrorSourceNeedsAttention
        expr: mirror_needs_attention == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Source {{ $labels.source }} fails, is stale or has a problem. `mirror status` says which.
      - alert: MirrorUpkeepFailed
        expr: mirror_upkeep_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last {{ $labels.task }} failed. The log has the cause.
      - alert: MirrorBacklogStuck
        expr: mirror_pending_documents > 0 and delta(mirror_pending_documents[1h]) >= 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: The documents of {{ $labels.source }} that wait for their text are not getting fewer.
      - alert: MirrorThrottled
        expr: increase(mirror_throttled_total[1h]) > 100
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Source {{ $labels.source }} keeps asking the mirror to wait. Lengthen its schedule.
      - alert: MirrorReadsFail
        # The first error of an operation starts a new series, which shows no increase.
        expr: >-
          sum by (instance) (increase(mirror_read_seconds_count{status="error"}[10m])) > 0
          or sum by (instance) (mirror_read_seconds_count{status="error"} unless mirror_read_seconds_count offset 10m)
        labels: {severity: warning}
        annotations:
          summary: Calls end in errors. The log has the cause.
      - alert: MirrorReadsSlow
        expr: histogram_quantile(0.95, sum by (instance, le) (rate(mirror_read_seconds_bucket[10m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One call in twenty takes over 2.5 seconds.
