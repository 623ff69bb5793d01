package parquet

import (
	"errors"
	"io"

	pq "github.com/parquet-go/parquet-go"
)

// columnPages reads one column's pages through all row groups. The library's own reader
// holds a buffer for every row group at once, so that its memory grows with the file.
type columnPages struct {
	groups []pq.RowGroup // those not yet begun
	column int
	// Pages is those of the row group in hand, if any.
	pq.Pages
}

// ReadPage returns io.EOF after the last page.
func (p *columnPages) ReadPage() (pq.Page, error) {
	for {
		if p.Pages == nil {
			if len(p.groups) == 0 {
				return nil, io.EOF
			}
			p.Pages, p.groups = p.groups[0].ColumnChunks()[p.column].Pages(), p.groups[1:]
		}
		if page, err := p.Pages.ReadPage(); !errors.Is(err, io.EOF) {
			return page, err
		}
		if err := p.Close(); err != nil {
			return nil, err
		}
	}
}

func (p *columnPages) Close() (err error) {
	if p.Pages != nil {
		err, p.Pages = p.Pages.Close(), nil
	}
	return err
}
