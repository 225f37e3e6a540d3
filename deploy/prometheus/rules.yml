# Targets need a `service` label that tells the roles apart. Each alert has an entry in docs/runbook.md.
groups:
  - name: subtone
    rules:
      - alert: SubtoneOutletDrift
        expr: max by (outlet, task, label, direction) (subtone_drift)
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.outlet }}: the {{ $labels.label }} score went {{ $labels.direction }} by {{ $value }} SD"
          runbook: docs/runbook.md#subtoneoutletdrift
      - alert: SubtoneRoleDown
        # A process that is gone may also be gone from the targets, so this looks for a role that was there.
        expr: >-
          group by (service) (max_over_time(subtone_process_start_time_seconds[6h]))
          unless group by (service) (subtone_process_start_time_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.service }} process answers"
          runbook: docs/runbook.md#subtoneroledown
      - alert: SubtoneStalled
        expr: >-
          sum by (service, topic) (subtone_lag) > 0
          and sum by (service, topic) (rate(subtone_events_total[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} has stopped reading {{ $labels.topic }}"
          runbook: docs/runbook.md#subtonestalled
      - alert: SubtoneFallingBehind
        expr: >-
          sum by (service, topic) (subtone_lag) > 10000
          and sum by (service, topic) (subtone_lag) > 300 * sum by (service, topic) (rate(subtone_events_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} is over five minutes of work behind on {{ $labels.topic }}"
          runbook: docs/runbook.md#subtonefallingbehind
      - alert: SubtoneRecordsExpired
        # A reset comes as a process starts, before its first scrape, where `increase` would miss it.
        expr: >-
          sum by (service, topic) (
            subtone_offset_resets_total > 0 unless subtone_offset_resets_total == subtone_offset_resets_total offset 1h
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} found that its offset on {{ $labels.topic }} no longer existed"
          runbook: docs/runbook.md#subtonerecordsexpired
      - alert: SubtoneDeadLetters
        expr: >-
          sum by (service, topic) (rate(subtone_dead_letters_total[15m]))
          > 0.01 * sum by (service, topic) (rate(subtone_events_total[15m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} sets aside over 1% of {{ $labels.topic }}"
          runbook: docs/runbook.md#subtonedeadletters
      - alert: SubtoneFlood
        expr: sum by (service, topic) (subtone_paused_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} has paused a partition of {{ $labels.topic }} that holds only bad records"
          runbook: docs/runbook.md#subtoneflood
      - alert: SubtoneModelBehind
        expr: max by (task) (subtone_model_behind) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Workers cannot load the live model of {{ $labels.task }}"
          runbook: docs/runbook.md#subtonemodelbehind
      - alert: SubtoneLateArticles
        expr: >-
          sum(rate(subtone_drift_scores_total{outcome=~"late|undated|no_outlet"}[1h]))
          > 0.25 * sum(rate(subtone_drift_scores_total{outcome!="unscored"}[1h]))
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The drift test cannot use over a quarter of the articles
          runbook: docs/runbook.md#subtonelatearticles
      - alert: SubtoneIndexBacklog
        expr: sum by (service) (subtone_index_waiting) > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 10,000 updates of {{ $labels.service }} wait to be tried again"
          runbook: docs/runbook.md#subtoneindexbacklog
      - alert: SubtoneRebuildFailed
        expr: >-
          group(subtone_rebuild_outcome{outcome="failed"} == 1)
          or group(
            kube_cronjob_status_last_schedule_time{cronjob=~"subtone-rebuild.*"}
            unless kube_cronjob_status_last_successful_time >= kube_cronjob_status_last_schedule_time
          )
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: The last rebuild did not finish
          runbook: docs/runbook.md#subtonerebuildfailed
