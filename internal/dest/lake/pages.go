package lake

import (
	"iter"
	"sync"

	"landfall/internal/batch"
	"landfall/internal/dest/parts"
	"landfall/internal/schema"
)

// pageSize is the memory at which rows that are being rewritten are passed on.
const pageSize = 512 << 10

// pages yields the rows of source in order and under s, gathered so that many small
// files do not make as many small pages. A page is valid until the next.
func pages(source iter.Seq2[*batch.Batch, error], s *schema.Schema) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		page := batch.New(s)
		for rows, err := range source {
			if err == nil {
				rows, err = parts.Convert(rows, s)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if page.Rows() == 0 && rows.Length() >= pageSize {
				if !yield(rows, nil) {
					return
				}
				continue
			}
			if page.AppendRanges(rows.Range(0, rows.Slots)); page.Length() >= pageSize {
				if !yield(page, nil) {
					return
				}
				page.Truncate(0)
			}
		}
		if page.Rows() > 0 {
			yield(page, nil)
		}
	}
}

// inAdvance yields copies of the pages of source, which it reads one page ahead on another
// core. They are all of schema s, and each is valid until the next.
func inAdvance(source iter.Seq2[*batch.Batch, error], s *schema.Schema) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		ready, stop := make(chan *batch.Batch), make(chan struct{})
		var reading sync.WaitGroup
		defer reading.Wait()
		defer close(stop)
		var failure error
		reading.Go(func() {
			defer close(ready)
			filling, lent := batch.New(s), batch.New(s)
			for page, err := range source {
				if failure = err; err != nil {
					return
				}
				filling.Truncate(0)
				filling.AppendRanges(page.Range(0, page.Slots))
				select {
				case ready <- filling:
					filling, lent = lent, filling
				case <-stop:
					return
				}
			}
		})
		for page := range ready {
			if !yield(page, nil) {
				return
			}
		}
		if failure != nil {
			yield(nil, failure)
		}
	}
}
