package parquet

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"sort"
	"strings"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"landfall/internal/batch"
	"landfall/internal/schema"
)

// appendOffsets adds a row group's offset index, which says where each page begins.
func (f *File) appendOffsets(g *rowGroup, meta format.RowGroup) {
	for i, c := range g.chunks {
		var index format.OffsetIndex
		column := &meta.Columns[i]
		at := column.MetaData.DataPageOffset
		for n, page := range c.pages {
			index.PageLocations = append(index.PageLocations, format.PageLocation{Offset: at, CompressedPageSize: int32(len(page)), FirstRowIndex: g.pageStarts[n]})
			at += int64(len(page))
		}
		text := must(thrift.Marshal(new(thrift.CompactProtocol), &index))
		column.OffsetIndexOffset, column.OffsetIndexLength = f.Size, int32(len(text))
		f.append(text)
	}
}

// Pick is [Read] for the rows at ascending places. It reads only the row groups that hold
// them, and in a file that we wrote for a keyed table only the pages.
func Pick(r io.ReaderAt, size int64, s *schema.Schema, places []int64) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		p := picker{places: places, picked: batch.New(s), yield: yield}
		if err := p.pickAll(r, size); err != nil {
			yield(nil, fmt.Errorf("read Parquet: %w", err))
		}
	}
}

type picker struct {
	file   *pq.File
	places []int64 // those that are left
	picked *batch.Batch
	yield  func(*batch.Batch, error) bool
}

func (p *picker) pickAll(r io.ReaderAt, size int64) (err error) {
	if p.file, err = open(r, size); err != nil {
		return err
	}
	var first int64
	for _, group := range p.file.RowGroups() {
		for len(p.places) > 0 && p.places[0] < first+group.NumRows() {
			if err := p.pickSpan(group, first); err != nil {
				return err
			}
		}
		first += group.NumRows()
	}
	if len(p.places) > 0 {
		return errors.New("it has too few rows")
	}
	return nil
}

// pickSpan reads the next run of wanted pages in a row group that begins at the row first.
func (p *picker) pickSpan(group pq.RowGroup, first int64) error {
	starts, err := p.pageStarts(group)
	if err != nil {
		return err
	}
	pageOf := func(place int64) int {
		return sort.Search(len(starts), func(i int) bool { return starts[i] > place-first }) - 1
	}
	last := 0
	for last+1 < len(p.places) && p.places[last+1] < first+group.NumRows() && pageOf(p.places[last+1])-pageOf(p.places[last]) <= 2 {
		last++
	}
	from := starts[pageOf(p.places[0])]
	pages := func(stored *pq.Column) (pq.Pages, error) {
		chunk := group.ColumnChunks()[stored.Index()]
		if from == 0 {
			return chunk.Pages(), nil
		}
		_, err := chunk.OffsetIndex() // which seeking uses once it is read
		pages := chunk.Pages()
		return pages, errors.Join(err, pages.SeekToRow(from))
	}
	at := first + from
	return readPages(p.file, p.picked.Schema, pages, p.places[last]+1-at, func(rows *batch.Batch, _ error) bool {
		var wanted []int32
		for ; len(p.places) > 0 && p.places[0] < at+int64(rows.Rows()); p.places = p.places[1:] {
			wanted = append(wanted, int32(p.places[0]-at))
		}
		at += int64(rows.Rows())
		p.picked.Truncate(0)
		if p.picked.Append(rows, wanted); len(wanted) > 0 && !p.yield(p.picked, nil) {
			p.places = nil
		}
		return len(p.places) > 0
	})
}

// pageStarts returns the rows at which all columns begin a page.
func (p *picker) pageStarts(group pq.RowGroup) ([]int64, error) {
	starts, meta := []int64{0}, p.file.Metadata()
	if !strings.HasPrefix(meta.CreatedBy, "landfall ") || meta.RowGroups[0].Columns[0].OffsetIndexOffset == 0 {
		return starts, nil
	}
	index, err := group.ColumnChunks()[0].OffsetIndex()
	for i := 1; err == nil && i < index.NumPages(); i++ {
		starts = append(starts, index.FirstRowIndex(i))
	}
	return starts, err
}
