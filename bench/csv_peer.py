"""peer.py for the csv workload, with pyarrow's CSV reader. Usage: csv_peer.py JOB.json"""

import gc
import json
import sys
import threading

import peer
import pyarrow as pa
import pyarrow.csv as pc

EVENT = pa.schema(
    [
        *list(peer.EVENT)[:11],
        ("method", pa.string()),
        ("city", pa.string()),
        ("postcode", pa.int64()),
        ("tags", pa.string()),
        ("note", pa.string()),
    ]
)
ROW = pa.unify_schemas([EVENT, peer.KAFKA, pa.schema({"_kafka_row": pa.int32()})])
TYPES = pc.ConvertOptions(column_types=EVENT, null_values=[""], true_values=["true"], false_values=["false"])


def parse(fetched: peer.Fetched) -> pa.Table:
    values, kafka = fetched
    options = pc.ReadOptions(use_threads=False, block_size=len(values) + 1, column_names=EVENT.names)
    events = pc.read_csv(pa.BufferReader(values), read_options=options, convert_options=TYPES)
    first_rows = pa.repeat(pa.scalar(0, pa.int32()), len(events))
    return pa.Table.from_arrays([*events.columns, *kafka, first_rows], schema=ROW)


if __name__ == "__main__":
    gc.disable()
    threading.excepthook = peer.give_up
    peer.parse, peer.ROW = parse, ROW
    peer.FEW_VALUES += ["method", "city", "tags", "_kafka_row"]
    with open(sys.argv[1]) as file:
        peer.load(json.load(file))
