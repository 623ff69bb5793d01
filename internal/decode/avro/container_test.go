package avro_test

import (
	"bytes"
	"strings"
	"testing"

	library "github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"landfall/internal/decode/avro"
)

func containerOf(t testing.TB, options ...ocf.WriterOpt) []byte {
	var file bytes.Buffer
	w, err := ocf.NewWriter(&file, library.MustParse(`{"type":"array","items":"string"}`), append(options, ocf.WithBlockCount(2))...)
	for _, words := range [][]string{{"a", "b"}, {}, {"c"}, {"d"}} {
		if err == nil {
			err = w.Encode(words)
		}
	}
	if err != nil || w.Close() != nil {
		t.Fatal("write the container:", err)
	}
	return file.Bytes()
}

func TestContainerSplitsIntoRecords(t *testing.T) {
	zstd, err := ocf.ZstdCodec(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i, file := range [][]byte{containerOf(t), containerOf(t, ocf.WithCodec(ocf.DeflateCodec(1))), containerOf(t, ocf.WithCodec(ocf.SnappyCodec())), containerOf(t, ocf.WithCodec(zstd))} {
		_, records, err := avro.ReadContainer(file, 3)
		if got := string(bytes.Join(records, []byte("|"))); err != nil || got != "\x04\x02a\x02b\x00|\x00|\x02\x02c\x00" {
			t.Errorf("codec %d: %q, %v", i, got, err)
		}
		if _, _, err := avro.ReadContainer(file[:len(file)-1], 10); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("codec %d, cut short: %v", i, err)
		}
	}
}

func FuzzContainer(f *testing.F) {
	f.Add(containerOf(f))
	f.Add(containerOf(f, ocf.WithCodec(ocf.SnappyCodec())))
	f.Fuzz(func(t *testing.T, file []byte) {
		if !avro.IsContainer(file) {
			return
		}
		if _, records, _ := avro.ReadContainer(file, 3); len(records) > 3 {
			t.Errorf("%d records", len(records))
		}
	})
}
