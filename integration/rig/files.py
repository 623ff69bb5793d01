"""Reads plain files with DuckDB and pyarrow, as they come."""

from typing import Any

import duckdb
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from serve import serve


def duck_db(sql: str) -> Any:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.execute("SET TimeZone = 'UTC'")
        return db.sql(sql).to_arrow_table().to_pylist()


def pyarrow(folder: str, kind: str, sql: str) -> Any:
    """DuckDB only runs the SQL here, over what pyarrow found."""
    table = pq.read_table(folder) if kind == "parquet" else ds.dataset(folder, format=kind).to_table()
    with duckdb.connect() as db:
        db.register("t", table)
        return db.sql(sql).to_arrow_table().to_pylist()


if __name__ == "__main__":
    serve(duck_db, pyarrow)
