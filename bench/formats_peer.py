"""peer.py for the avro, protobuf, text and binary workloads. Usage: formats_peer.py JOB.json

pyruhvro and ptars are Rust, and go from bytes straight to Arrow. For Avro, polars took five times as long
and fastavro fifty. The script is told the one schema, and asks no registry.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import peer
import pyarrow as pa
from confluent_kafka import Message

Decode = Callable[[list[bytes]], pa.RecordBatch]


def avro() -> Decode:
    import pyruhvro

    schema = json.loads(Path(__file__).with_name("formats.avsc").read_text())
    # Reading the prefix as five fields is faster than cutting it off.
    schema["fields"][:0] = [{"name": f"prefix{i}", "type": "boolean"} for i in range(5)]
    text = json.dumps(schema)
    return lambda values: pyruhvro.deserialize_array(values, text)


def protobuf(descriptor: Path) -> Decode:
    import ptars
    from google.protobuf import descriptor_pool, timestamp_pb2  # noqa: F401 (it adds itself to the pool)

    file = descriptor_pool.Default().AddSerializedFile(descriptor.read_bytes())
    config = ptars.PtarsConfig(timestamp_unit="us", confluent_wire_policy="protobuf")
    handler = ptars.HandlerPool([file], config).get_for_message(file.message_types_by_name["Order"])
    return lambda values: handler.array_to_record_batch(pa.array(values, pa.binary()))


def whole(kind: pa.DataType) -> Decode:
    peer.EVENT = pa.schema({"value": kind})
    peer.ROW = pa.unify_schemas([peer.EVENT, peer.KAFKA])
    return lambda values: pa.record_batch({"value": pa.array(values, pa.binary()).view(kind)})


def unpack(messages: list[Any], topics: list[str]) -> Any:
    return list(map(Message.value, messages)), peer.kafka_columns(messages, topics)


def parse(fetched: Any) -> pa.Table:
    values, kafka = fetched
    return pa.Table.from_arrays(decode(values).select(peer.EVENT.names).columns + kafka, schema=peer.ROW)


if __name__ == "__main__":
    name, job = peer.read_job()
    if name in ("text", "binary"):
        decode = whole(pa.string() if name == "text" else pa.binary())
    else:
        decode = avro() if name == "avro" else protobuf(Path(sys.argv[1]).with_suffix(".descriptor"))
    peer.unpack, peer.parse = unpack, parse
    peer.load(job)
