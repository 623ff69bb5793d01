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


def delta_rs(location: str, sql: str, s3: dict[str, str] | None = None) -> Any:
    table = DeltaTable(location, storage_options=s3 and s3 | {"allow_http": "true"})
    return pa.table(QueryBuilder().register("t", table).execute(sql).read_all()).to_pylist()


def pyarrow(location: str, sql: str) -> Any:
    """DuckDB only runs the SQL here: it hands filters down to the dataset, which skips files."""
    with connect() as db:
        db.register("t", DeltaTable(location).to_pyarrow_dataset())
        return db.sql(sql).to_arrow_table().to_pylist()


def use_s3(db: duckdb.DuckDBPyConnection, s3: dict[str, str]) -> None:
    import_extension("httpfs", con=db)
    db.load_extension("httpfs")
    db.execute(
        "CREATE SECRET (TYPE s3, URL_STYLE path, USE_SSL false, ENDPOINT ?, REGION ?, KEY_ID ?, SECRET ?)",
        [s3["endpoint"].removeprefix("http://"), s3["region"], s3["access_key_id"], s3["secret_access_key"]],
    )


def duck_db(location: str, sql: str, s3: dict[str, str] | None = None) -> Any:
    with connect() as db:
        if s3:
            use_s3(db, s3)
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
