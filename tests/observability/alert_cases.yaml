# For `promtool test rules`. Each case lists all that fires, so the rest must stay quiet.
rule_files: [../../monitoring/alerts.yaml]
evaluation_interval: 30s
tests:
  - name: only the queue that nobody works on is stuck
    interval: 30s
    input_series:
      - {series: 'shunter_consumer_lag{topic="tasks.stuck", agent="stuck"}', values: 3x20}
      - {series: 'shunter_consumer_offset{topic="tasks.stuck", agent="stuck"}', values: 7x20}
      - {series: 'shunter_agent_queueing{agent="stuck"}', values: 0x20}
      - {series: 'shunter_consumer_lag{topic="tasks.busy", agent="busy"}', values: 3x20}
      - {series: 'shunter_consumer_offset{topic="tasks.busy", agent="busy"}', values: 7x20}
      - {series: 'shunter_agent_queueing{agent="busy"}', values: 1x20}
      - {series: 'shunter_consumer_lag{topic="tasks.moving", agent="moving"}', values: 3x20}
      - {series: 'shunter_consumer_offset{topic="tasks.moving", agent="moving"}', values: 7+1x20}
      - {series: 'shunter_consumer_lag{topic="tasks.idle", agent="idle"}', values: 0x20}
      - {series: 'shunter_consumer_offset{topic="tasks.idle", agent="idle"}', values: 7x20}
      - {series: 'shunter_consumer_lag{topic="tasks.drained", agent="drained"}', values: 3x20}
      - {series: 'shunter_consumer_offset{topic="tasks.drained", agent="drained"}', values: 7x20}
      - {series: 'shunter_agent_drained{agent="drained"}', values: 1x20}
      - {series: 'shunter_agent_workers{agent="drained"}', values: 0x20}
      - {series: 'shunter_consumer_lag{topic="reports"}', values: 3x20}
      - {series: 'shunter_consumer_offset{topic="reports"}', values: 7x20}
      - {series: shunter_waiting_requests, values: 0x20}
    promql_expr_test:
      - {expr: &firing 'count without (alertstate, severity) (ALERTS{alertstate="firing"})', eval_time: 1m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="ShunterWorkerStuck", agent="stuck"}'}
          - {value: 1, labels: '{alertname="ShunterServiceStuck", topic="reports"}'}

  - name: an outage leaves the keeper with nothing to report
    interval: 30s
    input_series:
      - {series: 'shunter_reachable{instance="a", dependency="bus"}', values: 0x20}
      - {series: 'shunter_reachable{instance="a", dependency="ledger"}', values: 1x20}
      - {series: 'shunter_consumer_stalled{instance="b", topic="routing"}', values: 1x20}
      - {series: 'shunter_consumer_stalled{instance="b", topic="requests"}', values: 0x20}
      - {series: 'shunter_background_task_stalled{instance="b", task="Sweeper.run"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - value: 1
            labels: '{alertname="ShunterBackgroundTaskStalled", instance="b", task="Sweeper.run"}'
          - {value: 1, labels: '{alertname="ShunterDependencyAway", dependency="bus"}'}
          - {value: 1, labels: '{alertname="ShunterKeeperMissing"}'}
          - {value: 1, labels: '{alertname="ShunterProcessStalled", instance="b", topic="routing"}'}

  - name: a restored ledger is reported at once, and only once
    interval: 30s
    input_series:
      - {series: 'shunter_ledger_behind{instance="a"}', values: 0 1x20}
      - {series: 'shunter_ledger_behind{instance="b"}', values: 0 1x20}
      - {series: shunter_waiting_requests, values: 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 0m, exp_samples: []}
      - expr: *firing
        eval_time: 1m
        exp_samples: [{value: 1, labels: '{alertname="ShunterLedgerBehind"}'}]

  - name: a long wait at a low priority, or a moment of shedding, is no alert
    interval: 1m
    input_series:
      - {series: 'shunter_oldest_held_seconds{agent="slow", priority="3"}', values: 300+60x20}
      - {series: 'shunter_oldest_held_seconds{agent="batch", priority="5"}', values: 9000x20}
      - {series: 'shunter_shed_tasks_total{agent="slow"}', values: 0+30x20}
      - {series: 'shunter_shed_tasks_total{agent="batch"}', values: 0x12 7x8}
      - {series: 'shunter_consumer_lag{topic="requests"}', values: 0x20}
      - {series: shunter_waiting_requests, values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{alertname="ShunterTasksHeld", agent="slow"}'}
          - {value: 1, labels: '{alertname="ShunterShedding", agent="slow"}'}

  - name: two keepers raise each alert once
    interval: 1m
    input_series:
      - {series: 'shunter_consumer_lag{instance="a", topic="requests"}', values: 5000x20}
      - {series: 'shunter_consumer_lag{instance="b", topic="requests"}', values: 5000x20}
      - {series: 'shunter_consumer_lag{instance="a", topic="routing"}', values: 600x20}
      - {series: 'shunter_consumer_lag{instance="b", topic="routing"}', values: 600x20}
      - {series: 'shunter_agent_circuit_open{instance="a", agent="refunds"}', values: 1x20}
      - {series: 'shunter_outage_requests{instance="a", agent="refunds"}', values: 40x20}
      - {series: 'shunter_outage_requests{instance="b", agent="refunds"}', values: 40x20}
      - {series: 'shunter_outage_requests{instance="a", agent="gone"}', values: 9x5 0x15}
      - {series: 'shunter_agent_workers{instance="a", agent="gone"}', values: 0x20}
      - {series: 'shunter_agent_workers{instance="a", agent="refunds"}', values: 2x20}
      - {series: 'shunter_waiting_requests{instance="a"}', values: 1x20}
      - {series: 'shunter_oldest_waiting_seconds{instance="a"}', values: 90000+60x20}
      - {series: 'shunter_unknown_effects{instance="a"}', values: 1x20}
      - {series: 'shunter_unknown_effects{instance="b"}', values: 1x20}
      - {series: 'shunter_dead_letters_total{service="router"}', values: 0x10 1x10}
      - {series: 'shunter_dead_letters_total{service="keeper"}', values: 4x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 18m
        exp_samples:
          - {value: 1, labels: '{alertname="ShunterBacklog", topic="requests"}'}
          - {value: 1, labels: '{alertname="ShunterOutage", agent="refunds"}'}
          - {value: 1, labels: '{alertname="ShunterAgentFailing", agent="refunds"}'}
          - {value: 1, labels: '{alertname="ShunterAgentWithoutWorker", agent="gone"}'}
          - {value: 1, labels: '{alertname="ShunterWaitingTooLong"}'}
          - {value: 1, labels: '{alertname="ShunterUnknownEffect"}'}
          - {value: 1, labels: '{alertname="ShunterDeadLetters", service="router"}'}

  - name: records that expired page for an hour, be it the first loss or a later one
    interval: 1m
    input_series:
      - {series: shunter_consumer_lag, values: 0x90}
      - {series: shunter_waiting_requests, values: 0x90}
      - {series: 'shunter_expired_records_total{topic="requests"}', values: _x80 3x10}
      - {series: 'shunter_expired_records_total{topic="commands"}', values: 3x80 5x10}
      - {series: 'shunter_expired_records_total{topic="events"}', values: 3x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 85m
        exp_samples:
          - {value: 1, labels: '{alertname="ShunterRecordsExpired", topic="requests"}'}
          - {value: 1, labels: '{alertname="ShunterRecordsExpired", topic="commands"}'}

  - name: a clock that stays wrong is reported, be it ahead or behind
    interval: 1m
    input_series:
      - {series: shunter_consumer_lag, values: 0x10}
      - {series: shunter_waiting_requests, values: 0x10}
      - {series: 'shunter_clock_offset_seconds{instance="ahead"}', values: 120x10}
      - {series: 'shunter_clock_offset_seconds{instance="behind"}', values: -120x10}
      - {series: 'shunter_clock_offset_seconds{instance="near"}', values: 0.3x10}
      - {series: 'shunter_clock_offset_seconds{instance="corrected"}', values: 120x3 0x7}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {value: 1, labels: '{alertname="ShunterClockWrong", instance="ahead"}'}
          - {value: 1, labels: '{alertname="ShunterClockWrong", instance="behind"}'}

  - name: a rise in the share of unsure texts is drift
    interval: 4m
    input_series:
      - {series: shunter_consumer_lag, values: 0x240}
      - {series: shunter_waiting_requests, values: 0x240}
      - {series: 'shunter_classified_total{outcome="sure"}', values: 0+9x135 1220+5x104}
      - {series: 'shunter_classified_total{outcome="unsure"}', values: 0+1x135 140+5x104}
    promql_expr_test:
      - expr: *firing
        eval_time: 15h
        exp_samples:
          - {value: 1, labels: '{alertname="ShunterRoutingDrift"}'}

  - name: a share that has always been high is no drift
    interval: 4m
    input_series:
      - {series: shunter_consumer_lag, values: 0x240}
      - {series: shunter_waiting_requests, values: 0x240}
      - {series: 'shunter_classified_total{outcome="sure"}', values: 0+5x240}
      - {series: 'shunter_classified_total{outcome="unsure"}', values: 0+5x240}
    promql_expr_test:
      - expr: *firing
        eval_time: 15h
        exp_samples: []

  - name: a few unsure texts are no drift
    interval: 4m
    input_series:
      - {series: shunter_consumer_lag, values: 0x240}
      - {series: shunter_waiting_requests, values: 0x240}
      - {series: 'shunter_classified_total{outcome="sure"}', values: 0+9x135 1215x104}
      - {series: 'shunter_classified_total{outcome="unsure"}', values: 0x135 0+1x104}
    promql_expr_test:
      - expr: *firing
        eval_time: 15h
        exp_samples: []

  - name: a rate is summed over processes, and judged on enough cases
    interval: 1m
    input_series:
      - {series: shunter_consumer_lag, values: 0x40}
      - {series: shunter_waiting_requests, values: 0x40}
      - {series: 'shunter_rate_part_total{rate="first_hop"}', values: 0+8x40}
      - {series: 'shunter_rate_whole_total{rate="first_hop"}', values: 0+10x40}
      - {series: 'shunter_rate_healthy{rate="first_hop", end="min"}', values: 0.9x40}
      - {series: 'shunter_rate_part_total{instance="keeper", rate="questions"}', values: 0+5x40}
      - {series: 'shunter_rate_whole_total{instance="router", rate="questions"}', values: 0+10x40}
      - {series: 'shunter_rate_healthy{rate="questions", end="max"}', values: 0.3x40}
      - {series: 'shunter_rate_part_total{rate="reroutes"}', values: 0+2x40}
      - {series: 'shunter_rate_whole_total{rate="reroutes"}', values: 0+10x40}
      - {series: 'shunter_rate_healthy{rate="reroutes", end="max"}', values: 0.3x40}
      - {series: 'shunter_rate_part_total{rate="loops"}', values: 0+1x40}
      - {series: 'shunter_rate_whole_total{rate="loops"}', values: 0+1x40}
      - {series: 'shunter_rate_healthy{rate="loops", end="max"}', values: 0.02x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {value: 1, labels: '{alertname="ShunterRateUnhealthy", rate="first_hop"}'}
          - {value: 1, labels: '{alertname="ShunterRateUnhealthy", rate="questions"}'}
