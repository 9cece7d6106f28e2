# For `promtool test rules`. Each case has a troubled instance, and one that only looks so.
rule_files: [../../../packaging/prometheus/weir.rules.yml]
tests:
  - name: the process
    interval: 1m
    input_series:
      - {series: 'up{job="weir",instance="dead"}', values: 1 0x15}
      - {series: 'up{job="weir",instance="blip"}', values: 1x13 0 0}
      - {series: 'weir_ready{instance="stuck"}', values: 0x15}
      - {series: 'weir_ready{instance="starting"}', values: 1x10 0x4}
      - {series: 'process_start_time_seconds{job="weir",instance="looping"}', values: 0+60x15}
      - {series: 'process_start_time_seconds{job="weir",instance="upgraded"}', values: 0x10 660x4}
    promql_expr_test:
      - expr: &firing count by (alertname, instance, source, partition, rule, sink, table) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WeirDown",instance="dead"}', value: 1}
          - {labels: '{alertname="WeirNotReady",instance="stuck"}', value: 1}
          - {labels: '{alertname="WeirRestarting",instance="looping"}', value: 1}

  - name: nothing is scraped
    interval: 1m
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="WeirDown"}', value: 1}]}

  - name: time
    interval: 1m
    input_series:
      - &up {series: 'up{job="weir"}', values: 1x15}
      - {series: 'process_start_time_seconds{instance="held"}', values: 0x15}
      - {series: 'weir_source_delay_seconds{instance="held",source="a"}', values: 7x15}
      - {series: 'weir_partition_watermark_timestamp_seconds{instance="held",topic="t",partition="0"}', values: 120x15}
      - {series: 'weir_partition_watermark_timestamp_seconds{instance="held",topic="t",partition="1"}', values: 60x15}
      - {series: 'process_start_time_seconds{instance="patient"}', values: 0x15}
      - {series: 'weir_source_delay_seconds{instance="patient",source="a"}', values: 3600x15}
      - {series: 'weir_partition_watermark_timestamp_seconds{instance="patient"}', values: -3600+60x15}
      - {series: 'weir_partition_events_total{instance="patient"}', values: 0x15}
      - {series: 'weir_matched_until_timestamp_seconds{instance="patient"}', values: -3601+60x15}
      - {series: 'weir_partition_events_total{instance="empty",partition="2"}', values: 0x15}
      - {series: 'weir_partition_watermark_timestamp_seconds{instance="slow"}', values: 0+60x15}
      - {series: 'weir_matched_until_timestamp_seconds{instance="slow"}', values: 0+10x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WeirTimeHeldBack",instance="held",partition="1"}', value: 1}
          - {labels: '{alertname="WeirTimeNotStarted",instance="empty",partition="2"}', value: 1}
          - {labels: '{alertname="WeirMatchingBehind",instance="slow"}', value: 1}
    alert_rule_test:
      - alertname: WeirTimeHeldBack
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: held, topic: t, partition: "1"}
            exp_annotations:
              summary: t[1] holds time back by 14m 0s
              description: Every alert waits for it. With lag, weir is catching up or blocked; with none, its events are old.

  - name: sources
    interval: 1m
    input_series:
      - *up
      - {series: 'weir_source_up{source="down"}', values: 0x15}
      - {series: 'weir_partition_events_total{source="down",partition="-1"}', values: 0x15}
      - {series: 'weir_partition_watermark_timestamp_seconds{source="down",partition="-1"}', values: 0+60x15}
      - {series: 'weir_source_outage_timestamp_seconds{source="silent"}', values: _x13 780x2}
      - {series: 'weir_source_outage_timestamp_seconds{source="paused"}', values: _x15 890}
      - {series: 'weir_source_tasks_awaiting_schema{source="avro"}', values: 1x15}
      - {series: 'weir_table_topic_missing{instance="tableless"}', values: 1x15}
      - {series: 'weir_control_topic_refused{topic="control"}', values: 1x15}
      - {series: 'weir_control_up{brokers="far:9092"}', values: 0x15}
      - {series: 'weir_source_up{source="misspelt"}', values: 1x15}
      - {series: 'weir_partition_events_total{source="misspelt",partition="-1"}', values: 0x15}
      - {series: 'weir_partition_watermark_timestamp_seconds{source="misspelt",partition="-1"}', values: 0+60x15}
      - {series: 'weir_partition_watermark_timestamp_seconds{source="messy"}', values: 0+60x15}
      - {series: 'weir_partition_events_total{source="messy"}', values: 0+1000x15}
      - {series: 'weir_recent_losses{kind="rejected",name="messy"}', values: 250x15}
      - {series: 'weir_recent_losses{kind="late",name="messy"}', values: 250x15}
      - {series: 'weir_partition_late_total{source="messy"}', values: 0+50x15}
      - {series: 'weir_partition_watermark_timestamp_seconds{source="fair"}', values: 0+60x15}
      - {series: 'weir_partition_events_total{source="fair"}', values: 0+1000x15}
      - {series: 'weir_partition_late_total{source="fair"}', values: 0+1x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WeirSourceDown",source="down"}', value: 1}
          - {labels: '{alertname="WeirSourceOutage",source="silent"}', value: 1}
          - {labels: '{alertname="WeirControlDown"}', value: 1}
          - {labels: '{alertname="WeirTopicMissing"}', value: 1}
          - {labels: '{alertname="WeirRegistryDown",source="avro"}', value: 1}
          - {labels: '{alertname="WeirTopicMissing",source="misspelt",partition="-1"}', value: 1}
          - {labels: '{alertname="WeirTopicMissing",instance="tableless"}', value: 1}
          - {labels: '{alertname="WeirRecordsRejected",source="messy"}', value: 1}
          - {labels: '{alertname="WeirLateEventsDropped",source="messy"}', value: 1}
          - {labels: '{alertname="WeirEventsLate",source="messy"}', value: 1}

  - name: rules, sinks and checkpoints
    interval: 1m
    input_series:
      - *up
      - {series: 'weir_recent_losses{kind="shed",name="lately"}', values: _x12 9x3}
      - {series: 'weir_recent_losses{kind="shed",name="long ago"}', values: 9x5 stale}
      - {series: 'weir_recent_losses{kind="unplaced",name="ordered"}', values: 2x15}
      - {series: 'weir_recent_losses{kind="file",name="t.csv"}', values: 1x15}
      - {series: 'weir_recent_losses{kind="rows",name="assets"}', values: 1x15}
      - {series: 'weir_recent_losses{kind="limit",name="regex"}', values: 1x15}
      - {series: 'weir_recent_losses{kind="delayed",name="dead"}', values: 1x15}
      - {series: 'weir_checkpoint_blocks_matching{instance="full"}', values: 1x15}
      - {series: 'weir_disk_room_bytes{instance="full",disk="state"}', values: 0x15}
      - {series: 'weir_disk_room_bytes{instance="filling",disk="state"}', values: 100-1x15}
      - {series: 'weir_disk_room_bytes{instance="roomy",disk="state"}', values: 1000-1x15}
      - {series: 'weir_sink_up{sink="dead"}', values: 0x15}
      - {series: 'weir_sink_parked_alerts{sink="picky"}', values: 0x14 2}
      - {series: 'weir_sink_removed_alerts{sink="gone"}', values: 5x15}
      - {series: 'weir_sink_member_up{sink="dead",member="1"}', values: 0x15}
      - {series: 'weir_sink_up{sink="pair"}', values: 1x15}
      - {series: 'weir_sink_member_up{sink="pair",member="1"}', values: 1x15}
      - {series: 'weir_sink_member_up{sink="pair",member="2"}', values: 0x15}
      - {series: 'weir_sink_up{sink="blip"}', values: 1x13 0 0}
      - {series: 'weir_sink_parked_alerts{sink="blip"}', values: 0x15}
      - {series: 'weir_recent_losses{kind="dropped",name="picky"}', values: _x15 1}
      - {series: 'weir_checkpoint_failing{instance="full"}', values: 1x15}
      - {series: 'weir_checkpoint_timestamp_seconds{instance="stalled"}', values: 0x15}
      - {series: 'weir_checkpoint_interval_seconds{instance="stalled"}', values: 10x15}
      - {series: 'weir_checkpoint_timestamp_seconds{instance="hourly"}', values: 0x15}
      - {series: 'weir_checkpoint_interval_seconds{instance="hourly"}', values: 3600x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WeirMatchesShed",rule="lately"}', value: 1}
          - {labels: '{alertname="WeirEventsUnplaced",rule="ordered"}', value: 1}
          - {labels: '{alertname="WeirFileRefused"}', value: 1}
          - {labels: '{alertname="WeirRowsRejected",table="assets"}', value: 1}
          - {labels: '{alertname="WeirLimitReached"}', value: 1}
          - {labels: '{alertname="WeirAlertsDelayed",sink="dead"}', value: 1}
          - {labels: '{alertname="WeirDiskAtLimit",instance="full"}', value: 1}
          - {labels: '{alertname="WeirDiskFilling",instance="filling"}', value: 1}
          - {labels: '{alertname="WeirMatchingBlocked",instance="full"}', value: 1}
          - {labels: '{alertname="WeirSinkDown",sink="dead"}', value: 1}
          - {labels: '{alertname="WeirSinkMemberDown",sink="pair"}', value: 1}
          - {labels: '{alertname="WeirAlertsParked",sink="picky"}', value: 1}
          - {labels: '{alertname="WeirSinkRemoved",sink="gone"}', value: 1}
          - {labels: '{alertname="WeirAlertsDropped",sink="picky"}', value: 1}
          - {labels: '{alertname="WeirCheckpointsFailing",instance="full"}', value: 1}
          - {labels: '{alertname="WeirCheckpointsFailing",instance="stalled"}', value: 1}
