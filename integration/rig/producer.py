"""Produces records with confluent-kafka, which shares no code with Landfall's client."""

import base64
import uuid
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from serve import serve


def decode(text: str | None) -> bytes | None:
    return None if text is None else base64.b64decode(text)


def produce(
    brokers: str, topic: str, records: list[dict[str, Any]], compression: str, transaction: str
) -> list[int]:
    config: dict[str, Any] = {
        "bootstrap.servers": brokers,
        "compression.type": compression or "none",
        "linger.ms": 1000,  # flush ends the wait
        "message.max.bytes": 100 << 20,
        "message.timeout.ms": 30_000,
        "max.in.flight": 1,  # keeps the order through retries
        "retry.backoff.ms": 10,
    }
    if transaction:
        config["transactional.id"] = str(uuid.uuid4())
    producer = Producer(config)
    producer.list_topics(topic, timeout=30)
    if transaction:
        producer.init_transactions(30)
        producer.begin_transaction()

    offsets = [-1] * len(records)

    def delivered(index: int, error: KafkaError | None, message: Message) -> None:
        if error:
            raise KafkaException(error)
        offsets[index] = message.offset() or 0

    for index, record in enumerate(records):
        producer.produce(
            topic,
            key=decode(record["Key"]),
            value=decode(record["Value"]),
            partition=record["Partition"],
            timestamp=record["Millis"],
            headers=[(header["Key"], decode(header["Value"])) for header in record["Headers"] or []],
            on_delivery=partial(delivered, index),
        )
    producer.flush()  # before an abort too, or the records would never reach the log

    if transaction == "commit":
        producer.commit_transaction(30)
    elif transaction == "abort":
        producer.abort_transaction(30)
    return offsets


if __name__ == "__main__":
    serve(produce)
