package ops

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"regexp"

	"landfall/internal/config"
	"landfall/internal/decode"
	"landfall/internal/decode/avro"
	"landfall/internal/decode/text"
	"landfall/internal/fault"
	"landfall/internal/option"
	"landfall/internal/record"
)

// ErrSample is matched by the error of a sample file that cannot be read as its format.
var ErrSample = errors.New("cannot be read")

// PreviewSample is [Preview] of up to most records of a data file, as those of partition sample/0.
func PreviewSample(ctx context.Context, p *config.Pipeline, file io.Reader, most int) (decode.Result, error) {
	sampled := *p
	values, err := sampleValues(&sampled, file, most)
	if err == nil && len(values) == 0 {
		err = errors.New("it holds no records")
	}
	if err != nil {
		return decode.Result{}, unreadable(p, err)
	}
	run := record.Run{Partition: record.Partition{Topic: "sample"}}
	for i, value := range values {
		run.Records = append(run.Records, record.Record{Offset: int64(i), Timestamp: record.NoTimestamp, Value: value})
	}
	result, err := Preview(ctx, &sampled, []record.Run{run})
	if p.Format.Value == "csv" && len(result.Letters) > 0 { // the file is one message, so nothing is left to show
		err = unreadable(p, errors.New(result.Letters[0].Reason))
	}
	return result, err
}

func unreadable(p *config.Pipeline, cause error) error {
	return fault.Usage("%w as %s: %w", ErrSample, p.Format.Value, cause)
}

// sampleValues splits a file into values, and makes p's formats fit to read them.
func sampleValues(p *config.Pipeline, file io.Reader, most int) (values [][]byte, err error) {
	data, err := io.ReadAll(io.LimitReader(file, previewBytes))
	cut := len(data) == previewBytes
	switch name := p.Format.Value; {
	case err != nil || len(data) == 0:
		return nil, err
	case avro.IsContainer(data) && name != "binary":
		p.Formats.Value, values, err = avro.ReadContainer(data, most)
		return values, err
	case name == "avro" && p.Formats.Value == nil:
		return nil, errors.New("it is not a container file, so it needs format.schema_file or format.registry.url")
	case name == "avro" || name == "protobuf" || name == "binary":
		return [][]byte{data}, nil
	}
	if data, err = asUTF8(p, data); err != nil {
		return nil, err
	}
	switch p.Format.Value {
	case "csv":
		return [][]byte{firstRows(data, most+p.Format.CSV.SkipLines+1, p.Format.CSV.Quote)}, nil
	case "fixed", "text":
		return splitLines(data, most), nil
	case "xml":
		return splitXML(data, most), nil
	default:
		return splitJSON(data, most, cut)
	}
}

var declaredEncoding = regexp.MustCompile(`^(\s*<\?xml[^>]*?)\s+encoding\s*=\s*["'][^"']*["']`)

// asUTF8 decodes a file as a whole, since lines can be found only in decoded text.
func asUTF8(p *config.Pipeline, data []byte) (decoded []byte, err error) {
	if charset := p.Format.Charset; charset.IsUTF8() {
		decoded, err = io.ReadAll(option.AsUTF8(bytes.NewReader(data)))
	} else if decoded, err = charset.NewDecoder().Decode(data); err == nil {
		p.Format.Charset = text.Charset{}
		p.Formats, err = p.Format.Open()
	}
	if p.Format.Value == "xml" && !bytes.Equal(decoded, data) {
		decoded = declaredEncoding.ReplaceAll(decoded, []byte("$1"))
	}
	return decoded, err
}

func splitLines(data []byte, most int) (lines [][]byte) {
	for len(data) > 0 && len(lines) < most {
		var line []byte
		if line, data = text.CutLine(data); len(bytes.TrimSpace(line)) > 0 {
			lines = append(lines, line)
		}
	}
	return lines
}

// firstRows cuts delimited text after most lines, or at the next line end outside quotes.
func firstRows(data []byte, most int, quote string) []byte {
	rest, quotes := data, 0
	for ; len(rest) > 0 && (most > 0 || quotes%2 == 1 && most > -1000); most-- {
		var line []byte
		if line, rest = text.CutLine(rest); len(quote) == 1 {
			quotes += bytes.Count(line, []byte(quote))
		}
	}
	return data[:len(data)-len(rest)]
}

// splitXML finds documents that follow one another. From one that is broken, the rest is
// one record, for the format itself to judge.
func splitXML(data []byte, most int) (documents [][]byte) {
	// Only markup matters here, and the library would stop at text that is not UTF-8.
	ascii := bytes.Clone(data)
	for i, b := range ascii {
		if b >= 0x80 {
			ascii[i] = 'x'
		}
	}
	d := xml.NewDecoder(bytes.NewReader(ascii))
	d.Strict, d.CharsetReader = false, func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	var start int64
	for depth := 0; len(documents) < most; {
		token, err := d.RawToken()
		if err != nil {
			if !errors.Is(err, io.EOF) || depth > 0 || documents == nil {
				documents = append(documents, data[start:])
			}
			break
		}
		switch token.(type) {
		case xml.StartElement:
			depth++
		case xml.EndElement:
			if depth--; depth == 0 {
				documents, start = append(documents, bytes.TrimSpace(data[start:d.InputOffset()])), d.InputOffset()
			}
		}
	}
	return documents
}
