package ops

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"landfall/internal/option"
)

// splitJSON finds the records in JSON lines, one array, or documents that span lines. A bad
// line is a record too, to show as a dead letter. If data is cut short, its last one is left out.
func splitJSON(data []byte, most int, cut bool) ([][]byte, error) {
	whole := func(values [][]byte, err error) bool {
		return err == nil || cut && len(values) > 0 && errors.Is(err, io.ErrUnexpectedEOF)
	}
	if values, err := elements(data, most); whole(values, err) {
		return values, nil
	}
	values, err := documents(json.NewDecoder(bytes.NewReader(data)), most)
	if whole(values, err) {
		return values, nil
	}
	if cut && errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("its first record is over %s", option.Size(previewBytes))
	}
	if lines, ok := jsonLines(data, most); ok {
		return lines, nil
	}
	end := len(bytes.TrimRight(data, " \t\r\n"))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		end = min(end, int(syntax.Offset))
	}
	return nil, fmt.Errorf("line %d is not JSON: %w", 1+bytes.Count(data[:end], []byte("\n")), err)
}

var errNotOneArray = errors.New("not one array")

func elements(data []byte, most int) ([][]byte, error) {
	d := json.NewDecoder(bytes.NewReader(data))
	if first, _ := d.Token(); first != json.Delim('[') {
		return nil, errNotOneArray
	}
	var values [][]byte
	for len(values) < most && d.More() {
		var value json.RawMessage
		if err := d.Decode(&value); errors.Is(err, io.EOF) {
			return values, io.ErrUnexpectedEOF
		} else if err != nil {
			return values, err
		}
		values = append(values, value)
	}
	if d.More() {
		return values, nil
	}
	if _, err := d.Token(); errors.Is(err, io.EOF) {
		return values, io.ErrUnexpectedEOF
	} else if err != nil || len(bytes.TrimSpace(data[d.InputOffset():])) > 0 {
		return nil, errNotOneArray
	}
	return values, nil
}

func documents(d *json.Decoder, most int) (values [][]byte, err error) {
	for len(values) < most {
		var value json.RawMessage
		if err := d.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return values, err
		}
		values = append(values, value)
	}
	return values, nil
}

// jsonLines returns the lines that are not blank, unless they look like those of a
// broken document: that opens with a lone bracket, or its whole values are indented.
func jsonLines(data []byte, most int) (lines [][]byte, ok bool) {
	for line := range bytes.Lines(data) {
		value := bytes.TrimSpace(line)
		if len(lines) == 0 && len(value) == 1 && bytes.ContainsAny(value, "[{") {
			return nil, false
		}
		if len(value) > 0 && len(lines) < most {
			lines = append(lines, value)
		}
		ok = ok || bytes.HasPrefix(line, value) && json.Valid(value)
	}
	return lines, ok
}
