# Example Prometheus alerts, for the scrape jobs "rlog" and "rlog-witness".
groups:
  - name: rlog
    rules:
      - alert: RlogDown
        expr: up{job=~"rlog|rlog-witness"} == 0
        for: 2m
        annotations: {summary: "It has stopped. Its last log line says why."}
      - alert: RlogWritesHeld
        expr: rlog_writable == 0
        for: 5m
        annotations: {summary: "The log has restarted, and too few witnesses have answered."}
      - alert: RlogHeadStale
        expr: time() - rlog_head_fresh_timestamp_seconds > 600
        annotations: {summary: "No quorum for ten minutes. After an hour, audits are unproven."}
      - alert: RlogEntriesUnwitnessed
        expr: rlog_witnessed_entries < rlog_entries offset 5m
        for: 5m
        annotations: {summary: "Entries get no head. In a cluster, look at the bucket first."}
      - alert: RlogWitnessFailing
        expr: rlog_witness_problem == 1
        for: 15m
        annotations: {summary: "{{ $labels.witness }} does not cosign. See rlog witness list."}
      - alert: RlogRefusingRequests
        expr: sum(rate(rlog_requests_total{code=~"429|5.."}[5m])) > 1
        for: 10m
        annotations: {summary: "The log is at a limit, or failing."}
      - alert: RlogWitnessAlarm
        expr: rlog_witness_alarm == 1
        annotations: {summary: "{{ $labels.origin }}: {{ $labels.kind }}. See rlog-witness status."}
      - alert: RlogNoQuorum
        expr: rlog_quorum == 0
        for: 2m
        annotations: {summary: "No quorum of witnesses is cosigning. See rlog status."}
      - alert: RlogForked
        expr: rlog_forked == 1
        annotations: {summary: "A witness holds evidence that this log signed two histories. See rlog status."}
