package delta

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"path"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"landfall/internal/dest/lake"
	"landfall/internal/fault"
	"landfall/internal/store"
)

const (
	logFolder = "_delta_log"
	hintPath  = logFolder + "/_last_checkpoint"
)

func entryPath(version int64) string { return fmt.Sprintf("%s/%020d.json", logFolder, version) }

// catchUp replays what was committed since f.at. It asks for entries by name, since the
// cost of a listing may grow with the log.
func (f *format) catchUp(ctx context.Context) error {
	if f.at.entry != [sha256.Size]byte{} {
		// Usually the next entry is not there, and so one round trip tells all.
		entries := f.fetch(ctx, f.at.version, 2)
		if intact, err := f.at.endsWith(entries[0]); err != nil {
			return err
		} else if intact {
			return f.replay(ctx, f.at, entries[1:])
		}
	}
	s, err := f.load(ctx)
	if err == nil {
		f.at, f.absent = s, s.version < 0
	}
	return err
}

// intact reports whether the log still holds the entry that f.at ends with. If not, the
// table was dropped, or the entry was overwritten, or it expired and so freed the numbers
// after it for a stale writer to win.
func (f *format) intact(ctx context.Context) (bool, error) {
	return f.at.endsWith(f.fetch(ctx, f.at.version, 1)[0])
}

func (s *snapshot) endsWith(e fetched) (bool, error) {
	if errors.Is(e.err, store.ErrNotFound) {
		return false, nil
	}
	return e.err == nil && sha256.Sum256(e.data) == s.entry, e.err
}

// So many entries, of about so many bytes, are the most that are asked for at once.
const parallelEntries, parallelBytes = 16, 1 << 20

// fetched is a log entry as it is stored, or why it could not be read.
type fetched struct {
	version int64
	data    []byte
	err     error
}

// fetch reads entries side by side.
func (f *format) fetch(ctx context.Context, from, count int64) []fetched {
	entries := make([]fetched, min(count, parallelEntries, max(1, parallelBytes/(f.entrySize+1))))
	var reads sync.WaitGroup
	for i := range entries {
		reads.Go(func() {
			e := &entries[i]
			e.version = from + int64(i)
			e.data, e.err = f.store.Get(ctx, entryPath(e.version))
		})
	}
	reads.Wait()
	for _, e := range entries {
		f.entrySize = max(f.entrySize, int64(len(e.data)))
	}
	return entries
}

// replay applies the given entries and all later ones, asking for more at a time as it goes.
func (f *format) replay(ctx context.Context, s *snapshot, entries []fetched) error {
	for ; ; entries = f.fetch(ctx, s.version+1, max(1, 2*int64(len(entries)))) {
		for _, e := range entries {
			data, actions, err := e.parse()
			if errors.Is(err, store.ErrNotFound) {
				return nil
			} else if err != nil {
				return err
			}
			s.advance(data, actions)
		}
	}
}

func (f *format) readEntry(ctx context.Context, version int64) ([]byte, []action, error) {
	return f.fetch(ctx, version, 1)[0].parse()
}

func (e fetched) parse() ([]byte, []action, error) {
	if e.err != nil {
		return nil, nil, e.err
	}
	actions, err := parseEntry(e.data)
	if err != nil {
		return nil, nil, fault.WithHint(fault.Final("%s is damaged: %w", entryPath(e.version), err), "Put the file back from a backup.")
	}
	return e.data, actions, nil
}

// recent yields, entry by entry, the adds and removes since the checkpoint that no later one replaces.
func (f *format) recent(ctx context.Context) iter.Seq2[[]action, error] {
	return func(yield func([]action, error) bool) {
		var entries []fetched
		for version := f.at.checkpoint.version + 1; version <= f.at.version; version, entries = version+1, entries[1:] {
			if len(entries) == 0 {
				entries = f.fetch(ctx, version, f.at.version-version+1)
			}
			_, actions, err := entries[0].parse()
			var standing []action
			for line, a := range actions {
				if file := a.file(); file != nil && f.at.newest[file.key()] == (place{version, line}) {
					standing = append(standing, a)
				}
			}
			if !yield(standing, f.outdated(err)) || err != nil {
				return
			}
		}
	}
}

// outdated looks at an error in reading a file of the log again. If the file is gone, a
// newer checkpoint let somebody clear it away, and the next refresh must start from that.
func (f *format) outdated(err error) error {
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	f.at.entry = [sha256.Size]byte{}
	return fmt.Errorf("%w: %w", lake.ErrRace, err)
}

// load reads the table from its newest usable checkpoint, or else from its first entry.
func (f *format) load(ctx context.Context) (*snapshot, error) {
	if f.absent && f.at.version < 0 { // if there is a log by now, it is short
		return f.loadFrom(ctx, 0)
	}
	hint, err := f.readHint(ctx)
	if err != nil {
		return nil, err
	}
	if hint > 0 {
		// The hint may be stale, or name a checkpoint that is gone; the whole log may still do.
		if s, err := f.loadFrom(ctx, hint); err == nil && s.version >= 0 || err != nil && !errors.Is(err, fault.ErrFinal) {
			return s, err
		}
	}
	return f.loadFrom(ctx, 0)
}

// lastCheckpoint is the content of _last_checkpoint.
type lastCheckpoint struct {
	Version int64 `json:"version"`
	Size    int64 `json:"size"` // in actions
}

// readHint returns the version that _last_checkpoint names, or 0 if it is of no use.
func (f *format) readHint(ctx context.Context) (int64, error) {
	data, err := f.store.Get(ctx, hintPath)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return 0, err
	}
	var hint lastCheckpoint
	_ = json.Unmarshal(data, &hint)
	return hint.Version, nil
}

func (f *format) loadFrom(ctx context.Context, from int64) (*snapshot, error) {
	files, err := f.store.List(ctx, logFolder, fmt.Sprintf("%020d", from))
	if err != nil {
		return nil, err
	}
	listing := parseListing(files)
	for _, file := range files {
		if path.Ext(file.Name) == ".json" {
			f.entrySize = max(f.entrySize, file.Size)
		}
	}
	s, unusable := newSnapshot(), error(nil)
	for _, c := range slices.Backward(listing.checkpoints) {
		loaded, err := f.readCheckpoint(ctx, c)
		if err == nil {
			s = loaded
			break
		}
		if !errors.Is(err, fault.ErrFinal) && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		unusable = errors.Join(unusable, err)
	}
	if listing.newest < 0 {
		return s, nil
	}
	if err := f.replay(ctx, s, f.fetch(ctx, s.version+1, listing.newest-s.version+1)); err != nil {
		return nil, err
	}
	switch {
	case s.version < listing.newest && listing.v2:
		return nil, unsupported("v2Checkpoint")
	case s.version < listing.newest && unusable != nil:
		return nil, unusable
	case s.version < listing.newest:
		return nil, fault.WithHint(fault.Final("its log goes up to version %d, but %s is missing", listing.newest, entryPath(s.version+1)),
			"Put the file back from a backup.")
	}
	return s, nil
}

// listing is what the names in the log's folder tell.
type listing struct {
	newest      int64
	checkpoints []checkpoint // those that have all their parts, oldest first
	v2          bool         // a checkpoint is named as only the v2Checkpoint feature allows
}

type checkpoint struct {
	version int64
	parts   []string
}

// Compacted entries and checksums repeat what the entries say, and match neither of these.
var (
	logName = regexp.MustCompile(`^(\d{20})\.(?:json|(checkpoint)(?:\.\d{10}\.(\d{10}))?\.parquet)$`)
	v2Name  = regexp.MustCompile(`^\d{20}\.checkpoint\.[0-9a-f-]{36}\.(json|parquet)$`)
)

func parseListing(files []store.Info) listing {
	type form struct {
		version int64
		parts   int
	}
	l, found := listing{newest: -1}, map[form][]string{}
	for _, file := range files {
		l.v2 = l.v2 || v2Name.MatchString(path.Base(file.Name))
		m := logName.FindStringSubmatch(path.Base(file.Name))
		if m == nil {
			continue
		}
		version, err := strconv.ParseInt(m[1], 10, 64)
		if err != nil {
			continue
		}
		l.newest = max(l.newest, version)
		if m[2] == "" {
			continue
		}
		parts, _ := strconv.Atoi(m[3]) // 0 for a single file
		key := form{version, parts}
		if found[key] = append(found[key], file.Name); len(found[key]) == max(parts, 1) {
			l.checkpoints = append(l.checkpoints, checkpoint{version, found[key]})
		}
	}
	return l
}
