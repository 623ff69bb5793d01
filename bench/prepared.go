//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"log/slog"
	"os"

	"landfall/internal/batch"
	"landfall/internal/dest/delta"
	"landfall/internal/sample"
	"landfall/internal/store"
)

// preparedBatches is how many different batches the floor writes, in turn.
const preparedBatches = 4

// hasPreparedFloor is true of the jobs that meet a peer on local disk.
func (j job) hasPreparedFloor() bool { return !j.alone && !j.iceberg && !j.minio }

func (j job) preparedFile() string { return j.file + ".prepared" }

// prepareColumns keeps the first rows of the table that Landfall has just loaded, for the floor to
// write. A batch is a partition's rows, or else about as many as a worker decodes at once.
func (j job) prepareColumns(ctx context.Context) error {
	const chunkSize, partitions = 1 << 20, 1000
	_, event := sample.Orders(1, j.style).Next()
	size := min(max(chunkSize/len(j.value(0, event)), 1), j.Records)
	if j.PartitionBy != "" {
		size = max(j.Records/partitions, 1)
	}
	var prepared []*batch.Batch
	var next *batch.Batch
	for rows, err := range delta.New(store.NewDisk(j.Output), "default", slog.Default()).Rows(ctx) {
		if err != nil {
			return err
		}
		for row := range rows.Slots {
			if next == nil {
				next = batch.New(rows.Schema)
			}
			if next.AppendRanges(rows.Range(row, row+1)); next.Rows() == size {
				prepared, next = append(prepared, next), nil
			}
		}
		if len(prepared) >= preparedBatches {
			break
		}
	}
	var file bytes.Buffer
	if err := gob.NewEncoder(&file).Encode(prepared); err != nil {
		return err
	}
	return os.WriteFile(j.preparedFile(), file.Bytes(), 0o600)
}
