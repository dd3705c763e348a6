# docs/how-to/deploy-on-kubernetes.md explains these values, and values.schema.json checks them.

# Your project's image, as the Dockerfile of `shunter init` builds it. Give a tag or a digest.
image:
  repository: ""
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

catalog:
  # The catalog's path in the image, or a Python module:app.
  file: catalog.yaml
  # Whether to put the image's catalog in force at each install, upgrade and rollback.
  publish: true
  # Whether to refuse a catalog that has no policy.outage. Without that, requests go to people
  # whenever an agent's pods are all away.
  requireOutage: true

# Every pod has these settings. A role, a group of workers or `jobs` may give any of them again.
# Maps are then merged by their keys, and lists are replaced.
defaults:
  replicas: 2
  # Plain variables, as strings, so quote "12" and "false". SHUNTER_KAFKA is required.
  # SHUNTER_PREFIX belongs only here.
  env: {}
  # Variables that are read from your Secrets, each as NAME: {name: SECRET, key: KEY}.
  # SHUNTER_LEDGER is required. SHUNTER_ENCRYPTION_KEYS turns on encryption, and belongs only here.
  # So does SHUNTER_EVENT_INDEX, the URL of the event index's own database.
  secrets: {}
  # Volumes by the folder at which each is mounted, such as /etc/kafka: {secret: {secretName: tls}}.
  volumes: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  terminationGracePeriodSeconds: 60
  # How long a pod may take to start, before it is restarted.
  startupSeconds: 300
  # How many of a Deployment's pods may be evicted at once.
  maxUnavailable: 1
  # An existing ServiceAccount, such as one that has a role in your cloud.
  serviceAccountName: ""
  priorityClassName: ""
  # Set runAsUser, runAsGroup and fsGroup to null where the cluster assigns them.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

router:
  # It may have to download its encoder, and it fits the classifier before it serves.
  startupSeconds: 900
  resources:
    requests: {cpu: 500m, memory: 1Gi}
validator: {}
fallback: {}
keeper: {}
gateway:
  enabled: true
  # The content of the access file, which names the gateway's secrets. It is required.
  access: {}
  service:
    type: ClusterIP
    port: 8700
    annotations: {}

# What all groups of workers have in common.
worker:
  # This must be 30 seconds more than the longest timeout of the group's agents, or the setup job
  # refuses the release. It fits the default timeout.
  terminationGracePeriodSeconds: 330
  # With KEDA, this takes the place of `replicas`.
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 10

# The groups of workers by name, each as {agents: [AGENT, ...]} with any settings of its own.
# With no groups, one Deployment runs every agent.
workers: {}

# The jobs that check the catalog, create the topics, migrate the ledger and publish the catalog.
jobs: {}

keda:
  # The Prometheus that scrapes this release.
  prometheusUrl: ""
  # If it needs a login: the name of a TriggerAuthentication, and KEDA's authModes, such as bearer.
  authentication: ""
  authModes: ""

# These two need the Prometheus Operator. Give the labels by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
  # The gateway's metrics need a key that has shunter:read, as {name: SECRET, key: KEY}.
  # Without one, the gateway is not scraped.
  gatewayKey: {}
alerts:
  enabled: false
  labels: {}
