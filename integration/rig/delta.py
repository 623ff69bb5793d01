"""Reads and writes Delta tables with delta-rs and DuckDB. A query calls its table `t`."""

from operator import attrgetter
from typing import Any

import duckdb
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from duckdb_extensions import import_extension
from serve import serve


def connect() -> duckdb.DuckDBPyConnection:
    """Returns a new database, so that nothing is answered from a cache."""
    db = duckdb.connect(config={"extension_directory": "duckdb", "autoinstall_known_extensions": False})
    db.execute("SET TimeZone = 'UTC'")
    return db


def delta_rs(location: str, sql: str) -> Any:
    return pa.table(QueryBuilder().register("t", DeltaTable(location)).execute(sql).read_all()).to_pylist()


def pyarrow(location: str, sql: str) -> Any:
    """DuckDB only runs the SQL here: it hands filters down to the dataset, which skips files."""
    with connect() as db:
        db.register("t", DeltaTable(location).to_pyarrow_dataset())
        return db.sql(sql).to_arrow_table().to_pylist()


def duck_db(location: str, sql: str) -> Any:
    with connect() as db:
        import_extension("delta", con=db)
        db.load_extension("delta")
        db.table_function("delta_scan", [location]).create_view("t")
        return db.sql(sql).to_arrow_table().to_pylist()


def write(location: str, sql: str, options: dict[str, Any] | None) -> None:
    with connect() as db:
        write_deltalake(location, db.sql(sql).to_arrow_table(), **options or {})


def call(location: str, method: str, options: dict[str, Any] | None) -> None:
    attrgetter(method)(DeltaTable(location))(**options or {})


if __name__ == "__main__":
    serve(delta_rs, pyarrow, duck_db, write, call)
