package delta

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"

	"landfall/internal/dest/lake"
	"landfall/internal/store"
)

// engineName is how our commits show in a table's history.
const engineName = "Landfall"

func (f *format) Commit(ctx context.Context, u lake.Update) (lake.Snapshot, error) {
	if u.Schema.Keyed() && f.at.version >= 0 {
		if _, err := f.keyedFiles(ctx); err != nil {
			return lake.Snapshot{}, err
		}
	}
	var err error
	if u.Add, err = f.writeVectors(ctx, u.Add); err != nil {
		return lake.Snapshot{}, err
	}
	actions, err := f.at.actions(u, time.Now().UnixMilli())
	if err != nil {
		return lake.Snapshot{}, err
	}
	return f.append(ctx, actions)
}

// append makes the log's next entry, and then a checkpoint if one is due.
func (f *format) append(ctx context.Context, actions []action) (lake.Snapshot, error) {
	entry, err := encodeEntry(actions)
	if err != nil {
		return lake.Snapshot{}, err
	}
	if err := f.store.Create(ctx, entryPath(f.at.version+1), entry); errors.Is(err, store.ErrExists) {
		return lake.Snapshot{}, lake.ErrRace
	} else if err != nil {
		return lake.Snapshot{}, err
	}
	f.at.advance(entry, actions)
	f.entrySize = max(f.entrySize, int64(len(entry)))
	if f.at.checkpointDue() {
		if err := f.writeCheckpoint(ctx); err != nil {
			f.log.Warn("The commit landed, but its checkpoint was not written; a later commit will write one",
				"version", f.at.version, "error", err)
		}
	}
	return f.describe()
}

// actions returns the log entry that makes an update.
func (s *snapshot) actions(u lake.Update, now int64) ([]action, error) {
	actions := []action{{CommitInfo: s.commitInfo(u, now)}}
	table := s.table
	if u.Overwrite || !u.Schema.Equal(table.schema) {
		var err error
		if table, err = table.evolve(u.Schema); err != nil {
			return nil, err
		}
		if s.version < 0 {
			table.metadata.ID, table.metadata.CreatedTime = uuid.NewString(), &now
		}
		if p := s.protocol.supporting(table.features()); p != s.protocol {
			actions = append(actions, action{Protocol: p})
		}
		actions = append(actions, action{Metadata: table.metadata})
	}
	// With no lastUpdated, a retention that somebody sets later would expire it at once.
	actions = append(actions, action{Txn: &txn{AppID: appPrefix + u.Pipeline, Version: u.State, LastUpdated: &now}})
	for _, file := range u.Remove {
		actions = append(actions, action{Remove: removeOf(file, now, true)})
	}
	for _, file := range u.Add {
		actions = append(actions, action{Add: s.addOf(file, table, now)})
	}
	return actions, nil
}

func removeOf(file lake.File, now int64, dataChange bool) *remove {
	gone := &remove{fileAction: file.Entry.(fileAction), DeletionTimestamp: &now, ExtendedFileMetadata: new(true)}
	gone.DataChange = dataChange
	return gone
}

// addOf returns the add of a new file, or of a live one that has a new deletion vector.
func (s *snapshot) addOf(file lake.File, table *definition, now int64) (a *add) {
	if live, ok := file.Entry.(fileAction); ok {
		a = s.adds[live.key()]
	} else {
		// Of the characters in our paths, only this one means anything in a URI.
		path := strings.ReplaceAll(file.Path, "%", "%25")
		added := fileAction{Path: path, PartitionValues: table.encodePartition(file.Partition), Size: new(file.Size), DataChange: true}
		a = &add{fileAction: added, ModificationTime: now, Stats: file.Entry.(string)}
	}
	if file.Deletions != nil {
		return a.masked(file.Deletions.(*deletionVector), file.Rows)
	}
	return a
}

func (s *snapshot) commitInfo(u lake.Update, now int64) map[string]any {
	mode := "Append"
	if u.Overwrite || len(u.Remove) > 0 {
		mode = "Overwrite"
	}
	info := map[string]any{
		"timestamp": now, "operation": "WRITE", "operationParameters": map[string]string{"mode": mode},
		"isBlindAppend": mode == "Append", "engineInfo": engineName, "txnId": u.ID,
	}
	if u.Schema.Keyed() && !u.Overwrite {
		info["operation"], info["operationParameters"], info["isBlindAppend"] = "MERGE", map[string]string{}, false
	}
	if s.version >= 0 {
		info["readVersion"] = s.version
	}
	return info
}
