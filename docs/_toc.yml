# The site's sidebar. A page that is missing from it fails the build.
root: index
subtrees:
  - caption: Start here
    entries:
      - file: tutorial
      - file: glossary
  - caption: Write agents
    entries:
      - file: how-to/write-an-agent
      - file: how-to/use-a-model
      - file: how-to/connect-a-provider
      - file: how-to/add-tools
      - file: how-to/write-an-http-agent
      - file: how-to/serve-an-agent-apart
      - file: how-to/connect-over-a2a
      - file: how-to/run-a-plan
      - file: how-to/wait-for-time-and-signals
      - file: how-to/send-and-return-files
      - file: how-to/test-agents
  - caption: Serve callers
    entries:
      - file: how-to/run-from-python
      - file: how-to/serve-over-http
      - file: how-to/hold-a-conversation
      - file: how-to/guard-requests
      - file: how-to/validate-answers
      - file: how-to/confirm-side-effects
      - file: how-to/undo-side-effects
  - caption: Bring in people
    entries:
      - file: how-to/involve-people
      - file: how-to/approve-by-rule
      - file: how-to/notify-people
      - file: how-to/decide-in-the-console
      - file: how-to/take-over-a-conversation
  - caption: Measure and improve
    entries:
      - file: how-to/evaluate-routing
      - file: how-to/improve-routing
      - file: how-to/add-a-judge
      - file: how-to/score-answers
      - file: how-to/replay-requests
      - file: how-to/try-a-new-version
  - caption: Deploy
    entries:
      - file: how-to/deploy
      - file: how-to/build-an-image
      - file: how-to/deploy-on-kubernetes
      - file: how-to/use-managed-kafka
      - file: how-to/share-a-catalog
      - file: how-to/upgrade
  - caption: Handle load and outages
    entries:
      - file: how-to/share-a-busy-agent
      - file: how-to/limit-tools-and-tenants
      - file: how-to/ride-out-an-outage
      - file: how-to/move-the-event-index
  - caption: Protect data
    entries:
      - file: how-to/secure-a-deployment
      - file: how-to/sign-in-with-a-provider
      - file: how-to/encrypt-data
      - file: how-to/back-up-the-ledger
      - file: how-to/limit-retention
      - file: how-to/erase-a-person
  - caption: Be on call
    entries:
      - file: how-to/monitor
      - file: how-to/respond-to-an-alert
      - file: how-to/use-the-console
      - file: how-to/trace-a-request
      - file: how-to/retry-in-bulk
      - file: how-to/report-usage
  - caption: Reference
    entries:
      - file: reference/catalog
      - file: reference/catalog-keys
      - file: reference/commands
      - file: reference/python-api
      - file: reference/records-and-topics
      - file: guarantees
      - file: benchmarks
  - caption: Explanation
    entries:
      - file: architecture
      - file: explanation/life-of-a-request
      - file: explanation/routing
      - file: explanation/classifier
      - file: explanation/failure
  - caption: Contributing
    entries:
      - file: contributing/index
      - file: contributing/testing
      - file: contributing/simulation
      - file: contributing/chaos
