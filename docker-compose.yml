# Shunter on one host, with each role as its own service. See docs/how-to/deploy.md.
name: shunter

x-shunter: &shunter
  build:
    context: .
    args: { ENCODER: "${SHUNTER_BAKED_ENCODER:-}" }
  init: true
  # Your own variables, such as the keys that the catalog names, or SHUNTER_EVENT_INDEX.
  env_file:
    - &keys { path: .env, required: false }
  environment: &environment
    SHUNTER_KAFKA: kafka:19092
    SHUNTER_LEDGER: postgresql://shunter:shunter@postgres:5432/shunter
    # Every role has /metrics, /healthz and /readyz here. Only the gateway's port is published.
    SHUNTER_HOST: 0.0.0.0
    SHUNTER_PORT: 8700
    SHUNTER_DEMO_SHOP: /data/shop.db
    OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  volumes:
    # A folder with a catalog.yaml, and any modules that it names.
    - &project ${SHUNTER_PROJECT:-./services/shunter/demo}:/project:ro
    - data:/data
    - &models models:/home/shunter/.cache

x-health: &health
  test:
    - CMD
    - python
    - -c
    - |
      import http.client, os
      port = http.client.HTTPConnection("127.0.0.1", int(os.environ["SHUNTER_PORT"]), timeout=3)
      port.request("GET", "/readyz")
      assert port.getresponse().status == 200
  interval: 5s
  start_period: 1m

x-role: &role
  <<: *shunter
  restart: unless-stopped
  healthcheck: *health
  depends_on: &after-setup
    setup: { condition: service_completed_successfully }
    jaeger: { condition: service_started }

services:
  setup:
    <<: *shunter
    command: shunter topics apply /project/catalog.yaml
    depends_on:
      kafka: { condition: service_healthy }
      postgres: { condition: service_healthy }

  # Makes the gateway's API key, once. To see it: docker compose exec gateway cat /keys/operator
  key:
    <<: *shunter
    volumes: ["keys:/keys"]
    command:
      - python
      - -c
      - |
        import pathlib, secrets, sys
        file = pathlib.Path(sys.argv[1])
        file.exists() or file.write_text(secrets.token_hex(32))
      - /keys/operator

  gateway:
    <<: *role
    command: shunter serve /project/catalog.yaml --only gateway
    environment:
      <<: *environment
      SHUNTER_ACCESS: ${SHUNTER_GATEWAY_ACCESS:-/etc/shunter/access.yaml}
      OPERATOR_KEY_FILE: /keys/operator
    # No other role is given gateway.env, or the volume with the operator's key.
    env_file: [*keys, { path: gateway.env, required: false }]
    volumes: [*project, *models, "keys:/keys:ro"]
    configs: [{ source: access, target: /etc/shunter/access.yaml }]
    ports: ["127.0.0.1:8700:8700"]
    depends_on:
      <<: *after-setup
      key: { condition: service_completed_successfully }

  router:
    <<: *role
    command: shunter serve /project/catalog.yaml --only router
    healthcheck:
      <<: *health
      start_period: 15m # its first start downloads the encoder

  worker:
    <<: *role
    command: shunter serve /project/catalog.yaml --only worker
    stop_grace_period: 330s # longer than an agent's default timeout, so that a drain can finish

  validator:
    <<: *role
    command: shunter serve /project/catalog.yaml --only validator

  fallback:
    <<: *role
    command: shunter serve /project/catalog.yaml --only fallback

  keeper:
    <<: *role
    command: shunter serve /project/catalog.yaml --only keeper

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # A client is sent on to the address that its listener advertises, so other containers and
      # the host each need their own.
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server kafka:19092 > /dev/null
      interval: 10s
      timeout: 20s
      start_period: 2m

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: shunter
      POSTGRES_PASSWORD: shunter
      POSTGRES_DB: shunter
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on a socket file.
      test: pg_isready --host 127.0.0.1 --username shunter
      interval: 2s
      start_period: 1m

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686", "127.0.0.1:4318:4318"]
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:13133/status
      interval: 5s
      start_period: 30s

configs:
  # Whom the gateway lets in. See docs/how-to/serve-over-http.md.
  access:
    content: |
      keys:
        operator:
          api_key_env: OPERATOR_KEY
          permissions: [shunter:operate, shunter:approve, shunter:vouch, refunds:write]

volumes:
  data:
  keys:
  models:
  kafka:
  postgres:
