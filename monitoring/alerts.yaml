# Prometheus rules for one Shunter deployment. Each alert has an entry in docs/on-call.md.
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
          runbook: docs/on-call.md#shunterworkerstuck

      - alert: ShunterServiceStuck
        expr: >
          max by (topic) (
            shunter_consumer_lag{agent=""} > 0 and changes(shunter_consumer_offset[2m]) == 0
          )
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Nothing is serving the {{ $value }} records that wait on {{ $labels.topic }}"
          runbook: docs/on-call.md#shunterservicestuck

      - alert: ShunterProcessStalled
        expr: shunter_consumer_stalled == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} makes no progress on {{ $labels.topic }}"
          runbook: docs/on-call.md#shunterprocessstalled

      # Lag, waiting requests and unknown effects come from keepers, so their silence is an alert.
      - alert: ShunterKeeperMissing
        expr: absent(shunter_consumer_lag) or absent(shunter_waiting_requests)
        for: 3m
        labels: {severity: page}
        annotations:
          summary: No keeper reports the state of the deployment
          runbook: docs/on-call.md#shunterkeepermissing

      - alert: ShunterDependencyAway
        expr: count by (dependency) (shunter_reachable == 0)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} processes cannot reach the {{ $labels.dependency }}"
          runbook: docs/on-call.md#shunterdependencyaway

      - alert: ShunterAgentFailing
        expr: max by (agent) (max_over_time(shunter_agent_circuit_open[1m])) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.agent }}, or a tool of its, keeps failing"
          runbook: docs/on-call.md#shunteragentfailing

      - alert: ShunterAgentWithoutWorker
        expr: >
          max by (agent) (shunter_agent_workers) == 0
          unless max by (agent) (shunter_agent_drained) == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.agent }} has no worker"
          runbook: docs/on-call.md#shunteragentwithoutworker

      - alert: ShunterBacklog
        expr: max by (topic) (shunter_consumer_lag) > 1000
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} records wait on {{ $labels.topic }}"
          runbook: docs/on-call.md#shunterbacklog

      - alert: ShunterUnknownEffect
        expr: max(shunter_unknown_effects) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Nobody knows whether {{ $value }} side effects took place"
          runbook: docs/on-call.md#shunterunknowneffect

      # By default a question expires after a day, so this is an approval or a review.
      - alert: ShunterWaitingTooLong
        expr: max(shunter_oldest_waiting_seconds) > 25 * 3600
        labels: {severity: ticket}
        annotations:
          summary: "A request has waited for a person for {{ $value | humanizeDuration }}"
          runbook: docs/on-call.md#shunterwaitingtoolong

      - alert: ShunterDeadLetters
        expr: sum by (service) (increase(shunter_dead_letters_total[15m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "The {{ $labels.service }} has given up on records"
          runbook: docs/on-call.md#shunterdeadletters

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
          runbook: docs/on-call.md#shunterrateunhealthy
