package delta

import (
	"io"
	"os"

	"landfall/internal/batch"
	"landfall/internal/parquet"
)

// spoolMemory is the most of a checkpoint that is held in memory.
const spoolMemory = 2 << 20

// spool is a checkpoint in the making. A large one goes through a temporary file.
type spool struct {
	writer *parquet.Writer
	file   *os.File
}

func newSpool() *spool { return &spool{writer: parquet.NewWriter(checkpointColumns)} }

func (s *spool) add(rows *batch.Batch) (err error) {
	if s.writer.Add(rows); s.writer.Size() < spoolMemory {
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "landfall-checkpoint-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that a killed process leaves nothing, where the system allows it
	}
	return s.writer.Spill(s.file, checkpointColumns)
}

// finish returns the checkpoint, which can be read until close.
func (s *spool) finish() (body io.Reader, rows int64, err error) {
	file, err := s.writer.Finish(checkpointColumns)
	if err != nil {
		return nil, 0, err
	}
	if s.file == nil {
		return file.Reader(), file.Rows, nil
	}
	_, err = file.Reader().WriteTo(s.file)
	return io.NewSectionReader(s.file, 0, file.Size), file.Rows, err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
