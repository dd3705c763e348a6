# Prometheus rules for one Shunter deployment. Each alert has an entry in docs/how-to/respond-to-an-alert.md.
groups:
  - name: shunter
    rules:
      - record: shunter:rate:ratio15m
        expr: >
          sum by (rate) (increase(shunter_rate_part_total[15m]))
          / (sum by (rate) (increase(shunter_rate_whole_total[15m])) > 0)

      # Tasks wait and none is taken, though the workers are neither busy nor drained.
      - alert: ShunterWorkerStuck
        expr: >
          max by (agent) (
            shunter_consumer_lag{agent!=""} > 0 and changes(shunter_consumer_offset[2m]) == 0
          )
          unless max by (agent) (shunter_agent_queueing) == 1
          unless max by (agent) (shunter_agent_drained) == 1
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "No worker is taking the {{ $value }} tasks that wait for {{ $labels.agent }}"
          runbook: docs/how-to/respond-to-an-alert.md#shunterworkerstuck

      - alert: ShunterServiceStuck
        expr: >
          max by (topic) (
            shunter_consumer_lag{agent=""} > 0 and changes(shunter_consumer_offset[2m]) == 0
          )
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Nothing is serving the {{ $value }} records that wait on {{ $labels.topic }}"
          runbook: docs/how-to/respond-to-an-alert.md#shunterservicestuck

      - alert: ShunterProcessStalled
        expr: shunter_consumer_stalled == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} makes no progress on {{ $labels.topic }}"
          runbook: docs/how-to/respond-to-an-alert.md#shunterprocessstalled

      - alert: ShunterBackgroundTaskStalled
        expr: shunter_background_task_stalled == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} makes no progress in {{ $labels.task }}"
          runbook: docs/how-to/respond-to-an-alert.md#shunterbackgroundtaskstalled

      # Lag, waiting requests and unknown effects come from keepers, so their silence is an alert.
      - alert: ShunterKeeperMissing
        expr: absent(shunter_consumer_lag) or absent(shunter_waiting_requests)
        for: 3m
        labels: {severity: page}
        annotations:
          summary: No keeper reports the state of the deployment
          runbook: docs/how-to/respond-to-an-alert.md#shunterkeepermissing

      - alert: ShunterDependencyAway
        expr: count by (dependency) (shunter_reachable == 0)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} processes cannot reach the {{ $labels.dependency }}"
          runbook: docs/how-to/respond-to-an-alert.md#shunterdependencyaway

      - alert: ShunterLedgerBehind
        expr: max(shunter_ledger_behind) == 1
        labels: {severity: page}
        annotations:
          summary: The ledger has gone back in time, and nothing is served until it is recovered
          runbook: docs/how-to/respond-to-an-alert.md#shunterledgerbehind

      - alert: ShunterAgentFailing
        expr: max by (agent) (max_over_time(shunter_agent_circuit_open[1m])) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.agent }}, or a tool of its, keeps failing"
          runbook: docs/how-to/respond-to-an-alert.md#shunteragentfailing

      # These tasks are on no topic, so no alert on lag sees them.
      - alert: ShunterOutage
        expr: max by (agent) (max_over_time(shunter_outage_requests[1m])) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} requests are pending until {{ $labels.agent }} is back"
          runbook: docs/how-to/respond-to-an-alert.md#shunteroutage

      # The series appears with its first loss, in which `increase` sees no change.
      - alert: ShunterRecordsExpired
        expr: >
          sum by (topic) (
            (shunter_expired_records_total unless shunter_expired_records_total offset 1h)
            or increase(shunter_expired_records_total[1h])
          ) > 0
        labels: {severity: page}
        annotations:
          summary: "Retention deleted records of {{ $labels.topic }} before Shunter had read them"
          runbook: docs/how-to/respond-to-an-alert.md#shunterrecordsexpired

      - alert: ShunterClockWrong
        expr: abs(shunter_clock_offset_seconds) > 2
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The clock of {{ $labels.instance }} differs from the ledger's by {{ $value }} s"
          runbook: docs/how-to/respond-to-an-alert.md#shunterclockwrong

      - alert: ShunterAgentWithoutWorker
        expr: >
          max by (agent) (shunter_agent_workers) == 0
          unless max by (agent) (shunter_agent_drained) == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.agent }} has no worker"
          runbook: docs/how-to/respond-to-an-alert.md#shunteragentwithoutworker

      - alert: ShunterBacklog
        expr: max by (topic) (shunter_consumer_lag) > 1000
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} records wait on {{ $labels.topic }}"
          runbook: docs/how-to/respond-to-an-alert.md#shunterbacklog

      # Held tasks are on no topic either. Priorities 4 and 5 are meant to wait.
      - alert: ShunterTasksHeld
        expr: max by (agent) (shunter_oldest_held_seconds{priority=~"[123]"}) > 600
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "A task has been held for {{ $labels.agent }} for {{ $value | humanizeDuration }}"
          runbook: docs/how-to/respond-to-an-alert.md#shuntertasksheld

      - alert: ShunterShedding
        expr: sum by (agent) (increase(shunter_shed_tasks_total[5m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.agent }} has more work than it can do before the deadlines"
          runbook: docs/how-to/respond-to-an-alert.md#shuntershedding

      - alert: ShunterUnknownEffect
        expr: max(shunter_unknown_effects) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Nobody knows whether {{ $value }} side effects took place"
          runbook: docs/how-to/respond-to-an-alert.md#shunterunknowneffect

      # By default a question expires after a day, so this is an approval or a review.
      - alert: ShunterWaitingTooLong
        expr: max(shunter_oldest_waiting_seconds) > 25 * 3600
        labels: {severity: ticket}
        annotations:
          summary: "A request has waited for a person for {{ $value | humanizeDuration }}"
          runbook: docs/how-to/respond-to-an-alert.md#shunterwaitingtoolong

      - alert: ShunterDeadLetters
        expr: sum by (service) (increase(shunter_dead_letters_total[15m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "The {{ $labels.service }} has given up on records"
          runbook: docs/how-to/respond-to-an-alert.md#shunterdeadletters

      # The week before is the baseline. With 200 texts in each, a rise of 15 points is three
      # standard errors or more.
      - alert: ShunterRoutingDrift
        expr: >
          sum(increase(shunter_classified_total{outcome="unsure"}[6h]))
          / (sum(increase(shunter_classified_total[6h])) >= 200)
          - (sum(increase(shunter_classified_total{outcome="unsure"}[7d] offset 6h)) or vector(0))
          / (sum(increase(shunter_classified_total[7d] offset 6h)) >= 200)
          > 0.15
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "The share of texts that the classifier is unsure of has risen by {{ $value | humanizePercentage }}"
          runbook: docs/how-to/respond-to-an-alert.md#shunterroutingdrift

      # The range is the catalog's, as on the console's overview. Under 50 cases prove little.
      - alert: ShunterRateUnhealthy
        expr: >
          (
            shunter:rate:ratio15m < max by (rate) (shunter_rate_healthy{end="min"})
            or shunter:rate:ratio15m > min by (rate) (shunter_rate_healthy{end="max"})
          )
          and sum by (rate) (increase(shunter_rate_whole_total[15m])) >= 50
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: '{{ $labels.rate }} is {{ $value | printf "%.3g" }}, outside its healthy range'
          runbook: docs/how-to/respond-to-an-alert.md#shunterrateunhealthy
