# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'subtone_drift{outlet="Post",task="t",label="l",direction="up"}', values: _x9 0.6+0x9}
    alert_rule_test:
      - {alertname: SubtoneOutletDrift, eval_time: 5m}
      - alertname: SubtoneOutletDrift
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: info, outlet: Post, task: t, label: l, direction: up}
            exp_annotations:
              summary: "Post: the l score went up by 0.6 SD"
              runbook: docs/runbook.md#subtoneoutletdrift
  - interval: 1m
    input_series:
      - {series: 'subtone_process_start_time_seconds{service="worker"}', values: 1+0x9 stale}
      - {series: 'subtone_process_start_time_seconds{service="index"}', values: 1+0x30}
    alert_rule_test:
      - {alertname: SubtoneRoleDown, eval_time: 12m}
      - alertname: SubtoneRoleDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, service: worker}
            exp_annotations:
              summary: "No worker process answers"
              runbook: docs/runbook.md#subtoneroledown
  - interval: 1m
    input_series:
      - {series: 'subtone_lag{service="worker",topic="articles.raw"}', values: 5+0x40}
      - {series: 'subtone_events_total{service="worker",topic="articles.raw"}', values: 0+10x15 150+0x25}
    alert_rule_test:
      - {alertname: SubtoneStalled, eval_time: 15m}
      - alertname: SubtoneStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, service: worker, topic: articles.raw}
            exp_annotations:
              summary: "worker has stopped reading articles.raw"
              runbook: docs/runbook.md#subtonestalled
  - interval: 1m
    input_series:
      - {series: 'subtone_lag{service="worker",topic="articles.raw"}', values: 20000+0x20 90000+0x20}
      - {series: 'subtone_events_total{service="worker",topic="articles.raw"}', values: 0+6000x41}
    alert_rule_test:
      - {alertname: SubtoneFallingBehind, eval_time: 20m}
      - alertname: SubtoneFallingBehind
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, service: worker, topic: articles.raw}
            exp_annotations:
              summary: "worker is over five minutes of work behind on articles.raw"
              runbook: docs/runbook.md#subtonefallingbehind
  - interval: 1m
    input_series:
      - {series: 'subtone_offset_resets_total{service="worker",topic="articles.raw"}', values: 1+0x90}
    alert_rule_test:
      - {alertname: SubtoneRecordsExpired, eval_time: 80m}
      - alertname: SubtoneRecordsExpired
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, service: worker, topic: articles.raw}
            exp_annotations:
              summary: "worker found that its offset on articles.raw no longer existed"
              runbook: docs/runbook.md#subtonerecordsexpired
  - interval: 1m
    input_series:
      - {series: 'subtone_dead_letters_total{service="worker",topic="articles.raw"}', values: 0+1x30 30+50x30}
      - {series: 'subtone_events_total{service="worker",topic="articles.raw"}', values: 0+1000x61}
    alert_rule_test:
      - {alertname: SubtoneDeadLetters, eval_time: 30m}
      - alertname: SubtoneDeadLetters
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, service: worker, topic: articles.raw}
            exp_annotations:
              summary: "worker sets aside over 1% of articles.raw"
              runbook: docs/runbook.md#subtonedeadletters
  - interval: 1m
    input_series:
      - {series: 'subtone_paused_partitions{service="worker", topic="posts.raw"}', values: 0+0x9 1+0x9}
    alert_rule_test:
      - {alertname: SubtoneFlood, eval_time: 9m}
      - alertname: SubtoneFlood
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, service: worker, topic: posts.raw}
            exp_annotations:
              summary: "worker has paused a partition of posts.raw that holds only bad records"
              runbook: docs/runbook.md#subtoneflood
  - interval: 1m
    input_series:
      - {series: 'subtone_model_behind{task="intent"}', values: 0+0x9 1+0x9}
    alert_rule_test:
      - {alertname: SubtoneModelBehind, eval_time: 12m}
      - alertname: SubtoneModelBehind
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, task: intent}
            exp_annotations:
              summary: "Workers cannot load the live model of intent"
              runbook: docs/runbook.md#subtonemodelbehind
  - interval: 1m
    input_series:
      - {series: 'subtone_drift_scores_total{outcome="late"}', values: 0+1x150 150+10x200}
      - {series: 'subtone_drift_scores_total{outcome="counted"}', values: 0+10x351}
    alert_rule_test:
      - {alertname: SubtoneLateArticles, eval_time: 150m}
      - alertname: SubtoneLateArticles
        eval_time: 350m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The drift test cannot use over a quarter of the articles"
              runbook: docs/runbook.md#subtonelatearticles
  - interval: 1m
    input_series:
      - {series: 'subtone_index_waiting{service="index"}', values: 50+0x19 20000+0x20}
    alert_rule_test:
      - {alertname: SubtoneIndexBacklog, eval_time: 19m}
      - alertname: SubtoneIndexBacklog
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning, service: index}
            exp_annotations:
              summary: "Over 10,000 updates of index wait to be tried again"
              runbook: docs/runbook.md#subtoneindexbacklog
  - interval: 1m
    input_series:
      - {series: 'subtone_rebuild_outcome{outcome="failed"}', values: 0+0x9 1+0x200}
    alert_rule_test:
      - {alertname: SubtoneRebuildFailed, eval_time: 100m}
      - alertname: SubtoneRebuildFailed
        eval_time: 200m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The last rebuild did not finish"
              runbook: docs/runbook.md#subtonerebuildfailed
  - interval: 1m
    input_series:
      - {series: 'kube_cronjob_status_last_schedule_time{cronjob="subtone-rebuild"}', values: 10+0x199 30+0x200}
      - {series: 'kube_cronjob_status_last_successful_time{cronjob="subtone-rebuild"}', values: 20+0x400}
    alert_rule_test:
      - {alertname: SubtoneRebuildFailed, eval_time: 199m}
      - alertname: SubtoneRebuildFailed
        eval_time: 390m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The last rebuild did not finish"
              runbook: docs/runbook.md#subtonerebuildfailed
