package files

import (
	"bufio"
	"errors"
	"io"

	"landfall/internal/batch"
)

func appendJSONLine(dst []byte, rows *batch.Batch, row int32) []byte {
	return append(rows.AppendFileJSON(dst, int(row)), '\n')
}

// readJSONLine adds the next line to rows, or returns io.EOF.
func readJSONLine(text *bufio.Reader, rows *batch.Batch) error {
	line, err := text.ReadBytes('\n')
	if errors.Is(err, io.EOF) && len(line) > 0 {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	return rows.AddJSON(line)
}
