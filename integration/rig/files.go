package rig

var filesScript = &script{file: "files.py"}

// DuckDBFiles runs a query that names its own files.
func DuckDBFiles(sql string) (rows []Row, err error) {
	err = filesScript.call("duck_db", Args{"sql": sql}, &rows)
	return rows, err
}

// PyArrowFiles runs a query in which `t` is all that pyarrow finds in a folder. kind is parquet, json or csv.
func PyArrowFiles(folder, kind, sql string) (rows []Row, err error) {
	err = filesScript.call("pyarrow", Args{"folder": folder, "kind": kind, "sql": sql}, &rows)
	return rows, err
}

// SparkFiles is [PyArrowFiles] for Spark.
func SparkFiles(folder, kind, sql string) (rows []Row, err error) {
	err = sparkScript.call("files", Args{"folder": folder, "kind": kind, "sql": sql}, &rows)
	return rows, err
}
