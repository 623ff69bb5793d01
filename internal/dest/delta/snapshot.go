package delta

import (
	"crypto/sha256"

	"landfall/internal/fault"
)

// snapshot is the log, replayed up to one version.
//
// Of the files in the checkpoint it holds only names and sizes. Their statistics, which
// are most of a log, stay in the store until the next checkpoint copies them.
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

	checkpoint []string        // its parts' names
	tail       []action        // the adds and removes since then
	newest     map[fileKey]int // each file's last action in tail
}

func newSnapshot() *snapshot {
	return &snapshot{version: -1, table: &definition{}, txns: map[string]*txn{}, domains: map[string]*domainMetadata{},
		live: map[fileKey]int64{}, newest: map[fileKey]int{}}
}

// advance applies the log's next entry.
func (s *snapshot) advance(entry []byte, actions []action) {
	s.version, s.entry = s.version+1, sha256.Sum256(entry)
	for _, a := range actions {
		s.apply(a)
		if file := a.file(); file != nil {
			key := file.key()
			s.newest[key], s.tail = len(s.tail), append(s.tail, action{Add: a.Add, Remove: a.Remove})
			s.size -= s.live[key]
			delete(s.live, key)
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

// recent returns the actions of tail that no later one replaces.
func (s *snapshot) recent() (actions []action) {
	for i, a := range s.tail {
		if s.newest[a.file().key()] == i {
			actions = append(actions, a)
		}
	}
	return actions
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
