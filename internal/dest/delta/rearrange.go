package delta

import (
	"context"
	"crypto/sha256"
	"maps"
	"strings"
	"time"

	"landfall/internal/dest/lake"
)

func (f *format) Fork() lake.Format {
	s := *f.at
	s.txns, s.domains, s.live, s.newest = maps.Clone(s.txns), maps.Clone(s.domains), maps.Clone(s.live), maps.Clone(s.newest)
	// Others have written the checkpoints since ours. Theirs is the shorter way, and ours may be gone.
	if s.version-s.checkpoint.version > 2*max(s.checkpointGap(), defaultCheckpointInterval) {
		s.entry = [sha256.Size]byte{}
	}
	return &format{store: f.store, log: f.log, at: &s}
}

func (f *format) Live(file lake.File) bool {
	entry := file.Entry.(fileAction)
	_, live := f.at.live[entry.key()]
	return live
}

// Rearrange says that no data changes, which lets it into an appendOnly table, and has
// streams that read the table pass over it.
func (f *format) Rearrange(ctx context.Context, merges []lake.Merge) (lake.Snapshot, error) {
	now := time.Now().UnixMilli()
	actions := []action{{CommitInfo: map[string]any{
		"timestamp": now, "operation": "OPTIMIZE", "operationParameters": map[string]string{"predicate": "[]"},
		"isBlindAppend": false, "engineInfo": engineName, "readVersion": f.at.version,
	}}}
	for _, m := range merges {
		for _, file := range m.From {
			gone := &remove{fileAction: file.Entry.(fileAction), DeletionTimestamp: &now, ExtendedFileMetadata: new(true)}
			gone.DataChange = false
			actions = append(actions, action{Remove: gone})
		}
		// The values go in as their writer spelt them: readers differ on what some spellings mean.
		partition := map[string]*string{}
		maps.Copy(partition, m.From[0].Entry.(fileAction).PartitionValues)
		for _, file := range m.Into {
			added := fileAction{Path: uriOf(file.Path), PartitionValues: partition, Size: new(file.Size)}
			actions = append(actions, action{Add: &add{fileAction: added, ModificationTime: now, Stats: file.Entry.(string)}})
		}
	}
	return f.append(ctx, actions)
}

// uriOf escapes the only character in our paths that means anything in a URI.
func uriOf(name string) string { return strings.ReplaceAll(name, "%", "%25") }
