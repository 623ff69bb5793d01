"""Writes one event with Confluent's serializers, once in each framing.

Usage: formats_producer.py avro|protobuf|json_schema BROKER TOPIC REGISTRY
"""

import json
import sys
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from confluent_kafka import Producer
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, text_format
from google.protobuf import timestamp_pb2 as timestamp_pb2  # these add themselves to the pool
from google.type import date_pb2 as date_pb2

AT = datetime(2025, 2, 3, 4, 5, 6, 789012, UTC)
ID = "123e4567-e89b-12d3-a456-426614174000"
EVENT = {"n": 2**53 + 1, "shop": {"name": "Café ☕"}, "tags": ["a", ""], "tier": None, "uid": ID}

Event = tuple[Callable[[dict[str, Any]], Any], Any]  # makes a serializer from settings; the value


def refer(client: SchemaRegistryClient, name: str, kind: str, schema: object) -> list[SchemaReference]:
    client.register_schema(name, Schema(json.dumps(schema), kind))
    return [SchemaReference(name, name, 1)]


def record(name: str, /, **fields: object) -> dict[str, object]:
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def avro(client: SchemaRegistryClient) -> Event:
    order = record(
        "shop.Order",
        n="long",
        shop="shop.Shop",
        tags={"type": "array", "items": "string"},
        tier=["null", "string"],
        uid={"type": "string", "logicalType": "uuid"},
        at={"type": "long", "logicalType": "timestamp-micros"},
        day={"type": "int", "logicalType": "date"},
        price=["null", {"type": "bytes", "logicalType": "decimal", "precision": 64, "scale": 2}],
        raw="bytes",
        counts={"type": "map", "values": "int"},
    )
    schema = Schema(
        json.dumps(order), "AVRO", refer(client, "shop.Shop", "AVRO", record("shop.Shop", name="string"))
    )
    typed = {"at": AT, "day": date(1969, 12, 31), "price": Decimal("-1.50"), "raw": b"\x00\xff\x80"}
    value = EVENT | typed | {"uid": UUID(ID), "counts": {"k": -1}}
    return lambda conf: AvroSerializer(client, schema, conf=conf), value


SHOP = """name: "shop.proto" syntax: "proto3"
message_type { name: "Shop" field { name: "name" number: 1 type: TYPE_STRING } }"""
ORDER = """name: "order.proto" syntax: "proto3"
dependency: ["shop.proto", "google/protobuf/timestamp.proto", "google/type/date.proto"]
message_type { name: "Other" }
message_type { name: "Order" oneof_decl { name: "_tier" }
  field { name: "n" number: 1 type: TYPE_SINT64 }
  field { name: "shop" number: 2 type_name: ".Shop" }
  field { name: "tags" number: 3 type: TYPE_STRING label: LABEL_REPEATED }
  field { name: "tier" number: 4 type: TYPE_STRING proto3_optional: true oneof_index: 0 }
  field { name: "uid" number: 5 type: TYPE_STRING }
  field { name: "at" number: 6 type_name: ".google.protobuf.Timestamp" }
  field { name: "day" number: 7 type_name: ".google.type.Date" }
  field { name: "big" number: 8 type: TYPE_UINT64 }
  field { name: "zero" number: 9 type: TYPE_INT32 } }"""
POOL = descriptor_pool.Default()
for source in SHOP, ORDER:
    POOL.Add(text_format.Parse(source, descriptor_pb2.FileDescriptorProto()))


def protobuf(client: SchemaRegistryClient) -> Event:
    order = message_factory.GetMessageClass(POOL.FindMessageTypeByName("Order"))
    typed = {"at": AT.isoformat(), "day": {"year": 1969, "month": 12, "day": 31}, "big": 2**64 - 1}
    return lambda conf: ProtobufSerializer(order, client, conf), json_format.ParseDict(EVENT | typed, order())


def json_schema(client: SchemaRegistryClient) -> Event:
    text = {"type": "string"}
    properties = {
        "n": {"type": "integer"},
        "shop": {"$ref": "shop.json"},
        "tags": {"type": "array", "items": text},
        "tier": {"type": ["null", "string"], "default": "basic"},
        "uid": text,
        "at": text | {"format": "date-time"},
        "day": text | {"format": "date"},
    }
    shop = refer(client, "shop.json", "JSON", {"type": "object", "properties": {"name": text}})
    schema = Schema(json.dumps({"title": "Order", "type": "object", "properties": properties}), "JSON", shop)
    value = EVENT | {"at": AT.isoformat(), "day": "1969-12-31"}
    return lambda conf: JSONSerializer(schema, client, conf=conf), value


def main(kind: str, broker: str, topic: str, url: str) -> None:
    producer = Producer({"bootstrap.servers": broker})
    for framing in prefix_schema_id_serializer, header_schema_id_serializer:
        client = SchemaRegistryClient({"url": url})
        serializer, value = {"avro": avro, "protobuf": protobuf, "json_schema": json_schema}[kind](client)
        # The stand-in registry gives a schema's GUID when it is looked up, not when it is registered.
        conf = {
            "schema.id.serializer": framing,
            "auto.register.schemas": framing is prefix_schema_id_serializer,
        }
        headers: Any = []
        keys = AvroSerializer(client, json.dumps(record("Key", id="long")), conf=conf)
        key = keys({"id": 7}, SerializationContext(topic, MessageField.KEY, headers))
        payload = serializer(conf)(value, SerializationContext(topic, MessageField.VALUE, headers))
        assert len(headers) == (2 if framing is header_schema_id_serializer else 0)
        producer.produce(topic, payload, key, headers=headers)
    sys.exit(producer.flush(30))


if __name__ == "__main__":
    main(*sys.argv[1:])
