package files

import (
	"strings"

	"landfall/internal/dest/parts"
	"landfall/internal/parquet"
	"landfall/internal/schema"
	"landfall/internal/store"
)

const parquetFormat, jsonlFormat, csvFormat = "parquet", "jsonl", "csv"

// encoding is how one file is written. The ledger notes it for each, so settings may change.
type encoding struct {
	format, compression string
	// escaped means that text in CSV which would start a formula has an apostrophe before it.
	escaped bool
}

func (e encoding) String() string {
	text := e.format + "," + e.compression
	if e.escaped {
		text += ",escaped"
	}
	return text
}

func parseEncoding(text string) (e encoding) {
	text, e.escaped = strings.CutSuffix(text, ",escaped")
	e.format, e.compression, _ = strings.Cut(text, ",")
	return e
}

func (e encoding) extension() string {
	if e.format == parquetFormat {
		return ".parquet"
	}
	return "." + e.format + codecs[e.compression].extension
}

// encoder builds one file.
type encoder interface {
	parts.Encoder
	// finish returns the file, which is valid until Close. It may be called again.
	finish() (store.Body, error)
}

func (e encoding) newEncoder(s *schema.Schema) encoder {
	switch e.format {
	case jsonlFormat:
		return newLines(codecs[e.compression], nil, jsonLine)
	case csvFormat:
		c := newCSV(s, e.escaped)
		return newLines(codecs[e.compression], c.header(s), c.line)
	}
	// pyarrow refuses a folder whose files hold its partition columns too. Text files keep
	// them, as what reads lines mostly knows nothing of folders.
	w := parquet.NewWriter(s, parts.InFolders(s)...)
	w.Compress(e.compression)
	return parquetEncoder{w, s}
}

type parquetEncoder struct {
	*parquet.Writer
	schema *schema.Schema
}

func (e parquetEncoder) finish() (store.Body, error) {
	file, err := e.Finish(e.schema)
	if err != nil {
		return nil, err
	}
	return file.Reader(), nil
}
