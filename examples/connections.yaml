# Connections and defaults for the pipelines in this folder.
connections:
  local:
    description: A broker without a login, as on a laptop.
    brokers: ${KAFKA_BROKERS:-localhost:9092}
  secured:
    description: A cluster with TLS and SCRAM. Use it with --connection secured.
    brokers: [kafka-1.example.com:9093, kafka-2.example.com:9093]
    tls: true
    auth:
      type: scram-sha-512
      username: landfall
      password: ${KAFKA_PASSWORD}

defaults:
  source:
    connection: local
