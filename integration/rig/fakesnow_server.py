"""Runs fakesnow's server on a port, with the files of its stages in a folder.

It changes what would lose values or hide a column's type; snowflake.go adds what it lacks.
"""

import sys

import uvicorn
from fakesnow import copy_into, info_schema, transforms
from fakesnow.transforms import stage
from sqlglot import exp

port, stage.LOCAL_BUCKET_PATH = int(sys.argv[1]), sys.argv[2]


def whole_numbers(node: exp.Expr) -> exp.Expr:
    """All of Snowflake's integers have 38 digits. fakesnow would keep them in 64 bits."""
    whole = isinstance(node, exp.DataType) and node.this in exp.DataType.INTEGER_TYPES
    return exp.DataType.build("DECIMAL(38,0)") if whole else node


transforms.integer_precision = whole_numbers
# It takes FILES only from external stages.
copy_into._source_urls = lambda source, files: [source + name for name in files]
view = info_schema.SQL_CREATE_GLOBAL_INFORMATION_SCHEMA_COLUMNS_VIEW
info_schema.SQL_CREATE_GLOBAL_INFORMATION_SCHEMA_COLUMNS_VIEW = view.replace(
    "COLLATION_NAME,", "6 AS DATETIME_PRECISION, COLLATION_NAME,"
).replace(
    # DuckDB's defaults cannot name a column, so UNICODE('...') is shown as what it quotes.
    "columns.column_default AS",
    r"regexp_replace(columns.column_default, '.*unicode\(''(.*)''\).*', '\1') AS",
)

from fakesnow.server import app, shared_fs  # noqa: E402 - it makes its database as it is imported

shared_fs.duck_conn.execute("SET GLOBAL autoinstall_known_extensions = false; SET GLOBAL threads = 1")
shared_fs.connect("LANDFALL", "PUBLIC").cursor().execute("CREATE STAGE USER_STAGE")
# Snowflake takes a number with an exponent for a double, and prints 16 of its digits.
shared_fs.duck_conn.execute(r"""
CREATE MACRO landfall.main.is_double(v) AS regexp_full_match(v::VARCHAR, '-?[0-9.]+[eE][-+]?[0-9]+');
CREATE MACRO landfall.main.type_of(v) AS IF(landfall.main.is_double(v), 'DOUBLE', 'OTHER');
CREATE MACRO landfall.main.double_of(v) AS TRY_CAST(v::VARCHAR AS DOUBLE);
CREATE MACRO landfall.main.printed(v) AS array_to_string(list_transform(
    regexp_extract_all(to_json(v)::VARCHAR, '"(?:[^"\\]|\\.)*"|[-0-9][-+0-9.eE]*|[^-0-9"]+'),
    lambda t: IF(landfall.main.is_double(t), printf('%.15e', TRY_CAST(t AS DOUBLE)), t)), '');
CREATE MACRO landfall.main.within(v) AS TABLE SELECT fullkey[2:] AS path, value FROM json_tree(to_json(v));
""")
uvicorn.run(app, host="127.0.0.1", port=port, access_log=False)
