# Everything on one machine, to try it out. Nothing here has a login, so every port is published on loopback only.
name: subtone

x-role: &role
  image: subtone
  pull_policy: never
  environment: {SUBTONE_BROKER: "kafka:19092"}
  volumes: [subtone:/data]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    topics: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:9464/healthz')"]
    interval: 15s

services:
  topics:
    <<: *role
    # Built once, here, for every role.
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [topics, --create]
    restart: on-failure
    healthcheck: {disable: true}
    depends_on:
      kafka: {condition: service_healthy}
  worker:
    <<: *role
    command: [worker]
  serve:
    <<: *role
    command: [serve, --host, 0.0.0.0, --allow-anonymous]
    # Keeps out a web page whose name has been rebound to loopback.
    environment: {SUBTONE_SERVE__ALLOWED_HOSTS: '["serve"]'}
    ports: ["127.0.0.1:8000:8000"]
    depends_on: {}
  archive:
    <<: *role
    command: [archive]
  monitor:
    <<: *role
    command: [monitor]
  index:
    <<: *role
    # This index holds no documents of yours, so labels make their own.
    command: [index, --url, "http://opensearch:9200", --index, articles, --create-missing]
    depends_on:
      topics: {condition: service_completed_successfully}
      articles-index: {condition: service_completed_successfully}
  rebuild:
    <<: *role
    profiles: [rebuild]
    image: subtone-train
    pull_policy: build
    build: {context: .., dockerfile: deploy/Dockerfile, args: {EXTRAS: train}}
    command: [rebuild, --task, intent, --every, 24h]

  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:19092"]
      interval: 10s
      retries: 12
  opensearch:
    image: opensearchproject/opensearch:3.5.0
    ports: ["127.0.0.1:9200:9200"]
    volumes: [opensearch:/usr/share/opensearch/data]
    environment:
      discovery.type: single-node
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      OPENSEARCH_JAVA_OPTS: -Xms512m -Xmx512m
    healthcheck:
      test: [CMD, curl, -fs, "localhost:9200/_cluster/health?wait_for_status=yellow"]
      interval: 10s
      retries: 18
  articles-index:
    image: opensearchproject/opensearch:3.5.0
    entrypoint: [sh, -c, "curl -fsI opensearch:9200/articles || curl -fs -X PUT opensearch:9200/articles"]
    depends_on:
      opensearch: {condition: service_healthy}
  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: [./prometheus:/etc/prometheus:ro, prometheus:/prometheus]
  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/subtone.json
    volumes: [./grafana/provisioning:/etc/grafana/provisioning:ro, ./grafana/subtone.json:/dashboards/subtone.json:ro]

volumes: {subtone: {}, kafka: {}, opensearch: {}, prometheus: {}}
