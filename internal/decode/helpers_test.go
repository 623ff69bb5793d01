package decode_test

import (
	"context"
	"testing"

	"landfall/internal/decode"
	"landfall/internal/decode/json"
	"landfall/internal/record"
	"landfall/internal/schema"
)

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func withJSON(config decode.Config) decode.Config {
	if config.Formats.Value == nil {
		config.Formats.Value = json.Format{}
	}
	return config
}

func newDecoder(t failer, config decode.Config, base *schema.Schema) *decode.Decoder {
	t.Helper()
	d, err := decode.New(withJSON(config), base, 0)
	if err != nil {
		t.Fatalf("New: %v", err)
	}
	return d
}

func runOf(values ...string) []record.Run {
	run := record.Run{Partition: record.Partition{Topic: "t"}}
	for i, v := range values {
		run.Records = append(run.Records, record.Record{Offset: int64(i), Value: []byte(v)})
	}
	return []record.Run{run}
}

func mustDecode(t failer, w *decode.Worker, runs []record.Run) decode.Result {
	t.Helper()
	result, err := w.Decode(context.Background(), runs)
	if err != nil {
		t.Fatalf("Decode: %v", err)
	}
	return result
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
