# To try bulkhop out:  docker compose -f docker/compose.yaml up --build bulkhop
# On machines without conda, scripts/servers.sh also runs the three servers from this file.
name: bulkhop

services:
  bulkhop:
    profiles: [bulkhop] # so that it is built and started only when named
    build:
      context: ..
      dockerfile: docker/Dockerfile
    command: [run, -c, /etc/bulkhop/bulkhop.conf]
    depends_on: [rabbitmq, opensearch] # it waits for them by itself
    ports: ["127.0.0.1:${ADMIN_PORT:-9464}:9464"]
    environment:
      RABBITMQ_URL: amqp://guest:guest@rabbitmq:5672
      OPENSEARCH_URL: http://opensearch:9200
      BULKHOP_ADMIN_LISTEN: 0.0.0.0:9464
    volumes: ["../config/minimal.conf:/etc/bulkhop/bulkhop.conf:ro"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 40s # longer than shutdown.timeout

  rabbitmq:
    image: rabbitmq:4.2.5
    hostname: rabbitmq # the data is kept under the host's name
    ports: ["127.0.0.1:${RABBITMQ_PORT:-15673}:5672"]
    configs:
      - source: rabbitmq-plugins
        target: /etc/rabbitmq/enabled_plugins

  opensearch:
    image: opensearchproject/opensearch:3.5.0
    ports: ["127.0.0.1:${OPENSEARCH_PORT:-19200}:9200"]
    environment:
      discovery.type: single-node
      cluster.routing.allocation.disk.threshold_enabled: "false"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_SECURITY_PLUGIN: "true"

  meilisearch:
    image: getmeili/meilisearch:v1.5.1
    ports: ["127.0.0.1:${MEILISEARCH_PORT:-17700}:7700"]
    environment:
      MEILI_NO_ANALYTICS: "true"
    command: meilisearch ${MEILISEARCH_KEY:+--master-key=$MEILISEARCH_KEY}

configs:
  rabbitmq-plugins:
    content: "[rabbitmq_consistent_hash_exchange]."
