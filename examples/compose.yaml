# Kafka, a Spark master and two workers. UNTESTED: no Docker engine was at hand where this was written.
#
#   docker compose -f examples/compose.yaml up -d --build
#   docker compose -f examples/compose.yaml run --rm --use-aliases blotter \
#       produce --synthetic ticks --count 1000000 --partitions 4 kafka://kafka:9092/ticks
#   docker compose -f examples/compose.yaml run --rm --use-aliases blotter \
#       run ticks kafka://kafka:9092/ticks --until-end --store /data/ticks.duckdb \
#       --engine spark --master spark://master:7077 --conf spark.driver.host=blotter
#
# The driver runs in the network too, because executors must be able to call it back.

name: blotter

x-spark: &spark
  build:
    context: ..
    # One image for all, so that driver and executors have the same Python, Spark and Blotter.
    dockerfile_inline: |
      FROM python:3.11-slim-bookworm
      RUN apt-get update && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps
      COPY pyproject.toml README.md /blotter/
      COPY src /blotter/src
      RUN pip install --no-cache-dir "/blotter[spark]"

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  master:
    <<: *spark
    command: spark-class org.apache.spark.deploy.master.Master --host master
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *spark
    command: spark-class org.apache.spark.deploy.worker.Worker --cores 2 --memory 2g spark://master:7077
    depends_on: [master]
    deploy: { replicas: 2 }

  blotter:
    <<: *spark
    entrypoint: blotter
    profiles: [driver]
    volumes: ["data:/data", "cache:/root/.cache"]

volumes: { data: {}, cache: {} }
