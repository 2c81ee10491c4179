# The local servers, for machines without conda. scripts/servers.sh drives this file.
services:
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

configs:
  rabbitmq-plugins:
    content: "[rabbitmq_consistent_hash_exchange]."
