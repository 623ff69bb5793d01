"""Sums up a loader's output with DuckDB. Usage: digest.py delta|parquet FOLDER

Each column's checksum ties its values to their records' positions, and ignores the order of rows and fields.
"""

import json
import sys
import tempfile
from collections.abc import Iterator

import duckdb
import pyarrow as pa
from duckdb_extensions import import_extension

POSITION = "_kafka_topic, _kafka_partition, _kafka_offset"


def leaves(fields: list[pa.Field], prefix: str = "") -> Iterator[str]:
    for field in fields:
        path = f'{prefix}"{field.name}"'
        if pa.types.is_struct(field.type):
            yield f"{path} IS NULL"
            yield from leaves(list(field.type), f"{path}.")
        else:
            yield path


def digest(db: duckdb.DuckDBPyConnection, kind: str, folder: str) -> dict[str, object]:
    if kind == "delta":
        import_extension("delta", con=db)
        db.load_extension("delta")
        table = db.table_function("delta_scan", [folder])
    else:
        table = db.read_parquet(f"{folder}/*.parquet")
    columns = list(leaves(list(table.limit(0).to_arrow_table().schema)))
    sums = ", ".join(f"sum(hash({POSITION}, {column}))::text" for column in columns)
    [(rows, positions, *checksums)] = table.aggregate(
        f"count(*), count(DISTINCT ({POSITION})), {sums}"
    ).fetchall()
    return {"rows": rows, "positions": positions, "checksums": dict(zip(columns, checksums, strict=True))}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as extensions:
        db = duckdb.connect(config={"extension_directory": extensions, "autoinstall_known_extensions": False})
        db.execute("SET enable_progress_bar = false")
        print(json.dumps(digest(db, sys.argv[1], sys.argv[2])))
