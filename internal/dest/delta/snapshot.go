package delta

import (
	"crypto/sha256"

	"landfall/internal/fault"
)

// snapshot is the log, replayed up to one version.
//
// It holds a few dozen bytes per file. Names and statistics, which are most of a log, stay
// in the store, and are read again for a checkpoint or a list of the files.
type snapshot struct {
	version int64
	// entry is the hash of the version's log entry. It is zero where that was not read,
	// or the snapshot is not to be built on.
	entry [sha256.Size]byte

	protocol *protocol
	metadata *metadata
	txns     map[string]*txn
	domains  map[string]*domainMetadata
	table    *definition // made from metadata by interpret

	live map[fileKey]int64 // the size of each live file
	size int64
	adds map[fileKey]*add // all of each, once a keyed table has needed that

	checkpoint     checkpoint        // the one that the replay started from, or version -1
	newest         map[fileKey]place // each file's last action since then
	checkpointSize int64             // in actions

	undisturbed lastLook
}

// place is where an action is in the log.
type place struct {
	version int64
	line    int
}

func newSnapshot() *snapshot {
	return &snapshot{version: -1, table: &definition{}, txns: map[string]*txn{}, domains: map[string]*domainMetadata{},
		live: map[fileKey]int64{}, checkpoint: checkpoint{version: -1}, newest: map[fileKey]place{}}
}

// advance applies the log's next entry.
func (s *snapshot) advance(entry []byte, actions []action) {
	s.version, s.entry = s.version+1, sha256.Sum256(entry)
	for line, a := range actions {
		s.apply(a)
		if file := a.file(); file != nil {
			key := file.key()
			s.newest[key] = place{s.version, line}
			s.size -= s.live[key]
			delete(s.live, key)
			delete(s.adds, key)
			if a.Add != nil && s.adds != nil {
				s.adds[key] = a.Add
			}
			if a.Add != nil {
				s.addLive(key, file.size())
			}
		}
	}
}

func (s *snapshot) addLive(key fileKey, size int64) {
	s.live[key] = size
	s.size += size
}

// apply applies an action that is not about a file.
func (s *snapshot) apply(a action) {
	switch {
	case a.Protocol != nil:
		s.protocol = a.Protocol
	case a.Metadata != nil:
		s.metadata = a.Metadata
	case a.Txn != nil:
		s.txns[a.Txn.AppID] = a.Txn
	case a.Domain != nil && a.Domain.Removed:
		delete(s.domains, a.Domain.Domain)
	case a.Domain != nil:
		s.domains[a.Domain.Domain] = a.Domain
	}
}

// interpret refuses a table that we cannot read, and brings s.table up to date.
func (s *snapshot) interpret() error {
	if s.protocol == nil || s.metadata == nil {
		return fault.Final("its log has no protocol or no metadata")
	}
	if s.table.metadata != s.metadata {
		table, err := define(s.metadata)
		if err != nil {
			return err
		}
		s.table = table
	}
	return s.readable()
}
