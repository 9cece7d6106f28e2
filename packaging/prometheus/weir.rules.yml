# Alerts about weir itself. Name this file under `rule_files`, and scrape weir as the job `weir`.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0 or absent(up{job="weir"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: weir cannot be scraped
          description: No rule is known to be matched. See whether the process runs, and read the end of its log.

      - alert: WeirNotReady
        expr: weir_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: weir is stuck starting or stopping
          description: It waits for its tables, its control topic or a checkpoint. The log says which.

      - alert: WeirRestarting
        expr: changes(process_start_time_seconds{job="weir"}[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: weir keeps restarting
          description: The last line of each run's log says why it ended.

      - alert: WeirSourceDown
        expr: weir_source_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The source {{ $labels.source }} gets no answer from its brokers
          description: Time stands still, so no rule alerts. weir catches up when they answer.

      - alert: WeirSourceOutage
        expr: time() - weir_source_outage_timestamp_seconds > 60
        labels: {severity: critical}
        annotations:
          summary: The source {{ $labels.source }} has been silent for {{ $value | humanizeDuration }}
          description: Its producers have all stopped at once. Time waits until it is back, or its `patience` is over.

      - alert: WeirControlDown
        expr: weir_control_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The brokers {{ $labels.brokers }} do not answer
          description: The control topic and the tables' topics are not read. A start waits for them.

      - alert: WeirRegistryDown
        expr: weir_source_tasks_awaiting_schema > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The source {{ $labels.source }} waits for its schema registry
          description: Time stands still, so no rule alerts. The log has the error.

      # Only the slowest partition is named. Its name may change while the trouble lasts, which would restart a
      # `for`, so the five minutes are in the expression.
      - alert: WeirTimeHeldBack
        expr: |
          topk by (job, instance) (1, time() - weir_partition_watermark_timestamp_seconds)
            > on (job, instance) group_left max by (job, instance) (weir_source_delay_seconds) + 300
          and on (job, instance) time() - process_start_time_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topic }}[{{ $labels.partition }}] holds time back by {{ $value | humanizeDuration }}"
          description: Every alert waits for it. With lag, weir is catching up or blocked; with none, its events are old.

      - alert: WeirTimeNotStarted
        expr: weir_partition_events_total unless weir_partition_watermark_timestamp_seconds
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topic }}[{{ $labels.partition }}] has no watermark"
          description: Every alert waits for it. It cannot be read, or it is empty and `idle` is `never`.

      - alert: WeirMatchingBehind
        expr: |
          min by (job, instance) (weir_partition_watermark_timestamp_seconds != +Inf)
            - min by (job, instance) (weir_matched_until_timestamp_seconds) > 120
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Matching is {{ $value | humanizeDuration }} behind the sources
          description: Look for a full sink, a failing checkpoint, or a costly rule in `weir rules ls`.

      - alert: WeirTopicMissing
        expr: |
          weir_partition_events_total{partition="-1"} and on (job, instance, source) weir_source_up == 1
            or weir_table_topic_missing == 1 or weir_control_topic_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The topic {{ $labels.topic }} does not exist, or cannot be read
          description: Check its name and weir's rights.

      # weir itself keeps weir_recent_losses up for five minutes, so these agree with its status.
      - alert: WeirFileRefused
        expr: weir_recent_losses{kind="file"} > 0
        labels: {severity: warning}
        annotations:
          summary: weir has refused {{ $labels.name }}
          description: What runs is not what the file says. The log has the mistake.

      - alert: WeirRowsRejected
        expr: label_replace(weir_recent_losses{kind="rows"}, "table", "$1", "name", "(.*)") > 0
        labels: {severity: warning}
        annotations:
          summary: The table {{ $labels.table }} has rejected rows
          description: Rules do not find them. The log says why.

      - alert: WeirRecordsRejected
        expr: label_replace(weir_recent_losses{kind="rejected"}, "source", "$1", "name", "(.*)") > 0
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the records of {{ $labels.source }} are rejected
          description: No rule sees them. The log and the dead letters say why.

      - alert: WeirLateEventsDropped
        expr: label_replace(weir_recent_losses{kind="late"}, "source", "$1", "name", "(.*)") > 0
        labels: {severity: warning}
        annotations:
          summary: The source {{ $labels.source }} has dropped {{ $value }} late events
          description: No rule sees them. The log gives the `lateness` that would have taken them.

      - alert: WeirLimitReached
        expr: weir_recent_losses{kind="limit"} > 0
        labels: {severity: warning}
        annotations:
          summary: The fixed limit `{{ $labels.name }}` has cost something
          description: Rules may miss alerts. weir's own alert `weir.limit` says what was lost.

      - alert: WeirEventsLate
        expr: |
          sum without (topic, partition) (rate(weir_partition_late_total[5m]))
            / sum without (topic, partition) (rate(weir_partition_events_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the events of {{ $labels.source }} are late"
          description: The log gives the `lateness` that would have taken them.

      - alert: WeirEventsUnplaced
        expr: label_replace(weir_recent_losses{kind="unplaced"}, "rule", "$1", "name", "(.*)") > 0
        labels: {severity: warning}
        annotations:
          summary: The rule {{ $labels.rule }} could not place {{ $value }} late events
          description: It may miss alerts. The log gives the `lateness` that would have taken them.

      - alert: WeirMatchesShed
        expr: label_replace(weir_recent_losses{kind="shed"}, "rule", "$1", "name", "(.*)") > 0
        labels: {severity: warning}
        annotations:
          summary: The rule {{ $labels.rule }} has lost started matches at a limit
          description: It may miss alerts. Narrow the rule, or raise `limits`.

      - alert: WeirSinkDown
        expr: weir_sink_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The sink {{ $labels.sink }} cannot deliver
          description: Its alerts are kept, and sent when the destination answers. The log has the error.

      - alert: WeirSinkMemberDown
        expr: weir_sink_member_up == 0 and on (job, instance, sink) weir_sink_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Member {{ $labels.member }} of the sink {{ $labels.sink }} is down
          description: Alerts go only to the rest of that Alertmanager cluster. The log has the error.

      - alert: WeirAlertsDelayed
        expr: label_replace(weir_recent_losses{kind="delayed"}, "sink", "$1", "name", "(.*)") > 0
        labels: {severity: warning}
        annotations:
          summary: Alerts have waited over a minute for the sink {{ $labels.sink }}
          description: The destination is down, or slower than the alerts arise.

      - alert: WeirAlertsParked
        expr: weir_sink_parked_alerts > 0
        labels: {severity: critical}
        annotations:
          summary: The sink {{ $labels.sink }} has parked alerts that its destination refused
          description: Mend the cause, and then resend or skip them with `weir sinks`.

      - alert: WeirSinkRemoved
        expr: weir_sink_removed_alerts > 0
        labels: {severity: warning}
        annotations:
          summary: The sink {{ $labels.sink }} has left the config with alerts undelivered
          description: Put it back, or skip its alerts with `weir sinks`.

      - alert: WeirAlertsDropped
        expr: label_replace(weir_recent_losses{kind="dropped"}, "sink", "$1", "name", "(.*)") > 0
        labels: {severity: critical}
        annotations:
          summary: The sink {{ $labels.sink }} has dropped alerts
          description: Someone has skipped them, or the file of dead letters cannot be written. The log says which.

      - alert: WeirDiskAtLimit
        expr: weir_disk_room_bytes == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Reading waits, as the disk {{ $labels.disk }} is at its limit
          description: No rule alerts. Make room on the disk, or raise limits.disk.

      - alert: WeirDiskFilling
        expr: weir_disk_room_bytes > 0 and predict_linear(weir_disk_room_bytes[1h], 4 * 3600) < 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The disk {{ $labels.disk }} will be at its limit within four hours
          description: At the limit, weir stops reading. Look for a sink that is down, and for rules with many started matches.

      - alert: WeirCheckpointsFailing
        expr: |
          weir_checkpoint_failing == 1
            or time() - weir_checkpoint_timestamp_seconds > 2 * weir_checkpoint_interval_seconds + 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No checkpoint is being stored
          description: Updates and exactly-once alerts wait. Look at the disk of the state folder, and at the log.

      - alert: WeirMatchingBlocked
        expr: weir_checkpoint_blocks_matching == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: All matching waits for a checkpoint that cannot be stored
          description: No rule alerts. Look at the disk of the state folder, and at the log.
