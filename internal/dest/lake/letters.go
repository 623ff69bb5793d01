package lake

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/google/uuid"

	"landfall/internal/record"
	"landfall/internal/store"
)

// filesPerIndex is how many dead-letter files a state names before they move to an index file.
const filesPerIndex = 64

// letterIndex names a pipeline's live dead-letter files, oldest first: those of the
// index file Earlier, if any, and then Files.
type letterIndex struct {
	Earlier string   `json:"earlier,omitempty"`
	Files   []string `json:"files,omitempty"`
}

type indexFile struct {
	versioned
	letterIndex
}

// with returns the index with files added.
func (x letterIndex) with(ctx context.Context, st store.Store, files []string) (letterIndex, error) {
	x.Files = slices.Concat(x.Files, files)
	if len(x.Files) < filesPerIndex {
		return x, nil
	}
	data, err := json.Marshal(indexFile{versioned{formatVersion}, x})
	if err != nil {
		return x, err
	}
	name := fmt.Sprintf("%s/%s.index.json", deadFolder, uuid.NewString())
	return letterIndex{Earlier: name}, st.Put(ctx, name, bytes.NewReader(data))
}

func (x letterIndex) all(ctx context.Context, st store.Store) ([]string, error) {
	pages := [][]string{x.Files}
	for x.Earlier != "" {
		var file indexFile
		if err := readJSON(ctx, st, x.Earlier, &file); err != nil {
			return nil, err
		}
		x, pages = file.letterIndex, append(pages, file.Files)
	}
	slices.Reverse(pages)
	return slices.Concat(pages...), nil
}

// letterHeader is the first line of a dead-letter file. Each further line is a storedLetter.
type letterHeader struct {
	versioned
	Letters int `json:"letters"`
}

type storedLetter struct {
	record.Partition
	Incarnation int32          `json:"incarnation"`
	Offset      int64          `json:"offset"`
	Timestamp   int64          `json:"timestamp_ms"`
	Reason      string         `json:"reason"`
	Headers     []storedHeader `json:"headers,omitempty"`
	Key         []byte         `json:"key_base64"`
	Value       []byte         `json:"value_base64"`
}

// storedHeader keeps the key as bytes, since Kafka does not make it UTF-8.
type storedHeader struct {
	Key   []byte `json:"key_base64"`
	Value []byte `json:"value_base64"`
}

func storeLetter(l record.DeadLetter) storedLetter {
	s := storedLetter{l.Partition, l.Incarnation, l.Record.Offset, l.Record.Timestamp, l.Reason, nil, l.Record.Key, l.Record.Value}
	for _, h := range l.Record.Headers {
		s.Headers = append(s.Headers, storedHeader{[]byte(h.Key), h.Value})
	}
	return s
}

func (s storedLetter) letter() record.DeadLetter {
	r := record.Record{Offset: s.Offset, Timestamp: s.Timestamp, Key: s.Key, Value: s.Value}
	for _, h := range s.Headers {
		r.Headers = append(r.Headers, record.Header{Key: string(h.Key), Value: h.Value})
	}
	return record.DeadLetter{Partition: s.Partition, Incarnation: s.Incarnation, Record: r, Reason: s.Reason}
}

// letterEncoder reads as a dead-letter file, and holds little more than one letter's text at a time.
type letterEncoder struct {
	line    bytes.Buffer
	letters []record.DeadLetter
}

func (e *letterEncoder) Read(p []byte) (int, error) {
	for e.line.Len() < len(p) && len(e.letters) > 0 {
		if err := json.NewEncoder(&e.line).Encode(storeLetter(e.letters[0])); err != nil {
			return 0, err
		}
		e.letters = e.letters[1:]
	}
	return e.line.Read(p)
}

func writeLetters(ctx context.Context, st store.Store, letters []record.DeadLetter) (name string, err error) {
	body := &letterEncoder{letters: letters}
	if err := json.NewEncoder(&body.line).Encode(letterHeader{versioned{formatVersion}, len(letters)}); err != nil {
		return "", err
	}
	name = fmt.Sprintf("%s/%s.jsonl", deadFolder, uuid.NewString())
	return name, st.Put(ctx, name, body)
}

// DeadLetters implements [dest.Reader].
func (t *Table) DeadLetters(ctx context.Context) iter.Seq2[record.DeadLetter, error] {
	return func(yield func(record.DeadLetter, error) bool) {
		names, err := t.letterFiles(ctx)
		for more := true; more && err == nil && len(names) > 0; names = names[1:] {
			more, err = readLetters(ctx, t.store, names[0], func(l record.DeadLetter) bool { return yield(l, nil) })
		}
		if err != nil {
			yield(record.DeadLetter{}, fmt.Errorf("read dead letters: %w", err))
		}
	}
}

func (t *Table) letterFiles(ctx context.Context) ([]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.refresh(ctx); err != nil {
		return nil, err
	}
	return t.state().Letters.all(ctx, t.store)
}

func readLetters(ctx context.Context, st store.Store, name string, yield func(record.DeadLetter) bool) (more bool, err error) {
	object, err := st.Open(ctx, name)
	if err != nil {
		return false, lost(err)
	}
	defer object.Close()
	lines := bufio.NewReaderSize(io.NewSectionReader(object, 0, object.Size()), int(min(object.Size(), 1<<20)))
	next := func(into any) ([]byte, error) {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil, damaged(name, io.ErrUnexpectedEOF)
		} else if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(line, into); err != nil {
			return nil, damaged(name, err)
		}
		return line, nil
	}
	var header letterHeader
	line, err := next(&header)
	if err != nil {
		return false, err
	}
	if err := checkVersion(name, line); err != nil {
		return false, err
	}
	for range header.Letters {
		var stored storedLetter
		if _, err := next(&stored); err != nil || !yield(stored.letter()) {
			return false, err
		}
	}
	return true, nil
}
