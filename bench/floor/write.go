package main

import (
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"landfall/internal/batch"
	"landfall/internal/parquet"
	"landfall/internal/store"
)

const (
	// fileSize is small enough that the last files do not keep the end waiting.
	fileSize = 8 << 20
	// parallelFiles lets syncs wait side by side.
	parallelFiles = 32
)

// writer writes a prepared row for each record that it is told of, with Landfall's own
// Parquet writer and store: nothing else that runs here is as fast.
type writer struct {
	prepared []*batch.Batch
	// apart gives each batch a folder and a file of its own, as a table's partitions have.
	apart bool
	disk  *store.Disk

	owed, sent       int // rows and batches
	batches          chan *batch.Batch
	files            atomic.Int64
	encoders, stores errgroup.Group
}

func newWriter(j job, preparedFile string) (*writer, error) {
	file, err := os.Open(preparedFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	w := &writer{apart: j.PartitionBy != "", disk: store.NewDisk(j.Output), batches: make(chan *batch.Batch, 64)}
	w.stores.SetLimit(parallelFiles)
	for range runtime.GOMAXPROCS(0) {
		w.encoders.Go(w.encode)
	}
	return w, gob.NewDecoder(file).Decode(&w.prepared)
}

func (w *writer) add(records int) {
	for w.owed += records; w.owed >= w.prepared[0].Rows(); w.owed -= w.prepared[0].Rows() {
		w.batches <- w.prepared[w.sent%len(w.prepared)]
		w.sent++
	}
}

func (w *writer) encode() error {
	var file *parquet.Writer
	for rows := range w.batches {
		if file == nil {
			file = parquet.NewWriter(rows.Schema)
		}
		if w.apart {
			file.AddLast(rows)
		} else {
			file.Add(rows)
		}
		if w.apart || file.Size() >= fileSize {
			w.store(file)
			file = nil
		}
	}
	if file != nil {
		w.store(file)
	}
	return nil
}

func (w *writer) store(rows *parquet.Writer) {
	name := fmt.Sprint(w.files.Add(1), ".parquet")
	if w.apart {
		name += "/rows.parquet"
	}
	w.stores.Go(func() error {
		file, err := rows.Finish(w.prepared[0].Schema)
		if err != nil {
			return err
		}
		return w.disk.Put(context.Background(), name, store.Uncommitted{Body: file.Reader()})
	})
}

// close makes the files durable. Rows that fill no batch are left out.
func (w *writer) close() error {
	close(w.batches)
	_ = w.encoders.Wait() // they do not fail
	if err := w.stores.Wait(); err != nil {
		return err
	}
	return w.disk.Create(context.Background(), "done", nil)
}
