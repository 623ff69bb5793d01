package parquet

import (
	"io"

	"landfall/internal/schema"
)

// Spill writes the rows added so far to out, as the file's next bytes, and frees them. It must
// not run beside Add. The reader of the finished file then yields only the bytes that follow.
func (w *Writer) Spill(out io.Writer, names *schema.Schema) error {
	l, err := w.layout(names)
	if err != nil {
		return err
	}
	f := w.start()
	for _, g := range w.groups[len(w.spilled):] {
		w.spilled = append(w.spilled, f.appendRowGroup(g, l.leaves, len(w.spilled)))
		for _, c := range g.chunks {
			c.pages, c.dictionary = nil, dictionary{}
		}
	}
	w.idle, w.spilledSize = nil, f.Size
	w.size.Store(0)
	_, err = f.Reader().WriteTo(out)
	return err
}

// start returns the file as far as it has been spilled.
func (w *Writer) start() *File {
	f := &File{Size: w.spilledSize}
	if f.Size == 0 {
		f.append([]byte(magic))
	}
	for _, g := range w.spilled {
		f.Rows += g.NumRows
	}
	return f
}
