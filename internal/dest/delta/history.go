package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"landfall/internal/dest/lake"
	"landfall/internal/store"
)

// Disturbance looks back through others' commits, because a restore or a delete leaves
// our txn as it was. It does not look again at those that it has found harmless.
func (f *format) Disturbance(ctx context.Context, rows lake.Mark, after int64) (string, error) {
	why, err := f.lookBack(ctx, rows, after)
	if why == "" && err == nil {
		f.at.undisturbed = lastLook{rows, after, f.at.version}
	}
	return why, err
}

// lastLook is a version at which a mark's rows were undisturbed.
type lastLook struct {
	rows           lake.Mark
	after, version int64
}

func (f *format) lookBack(ctx context.Context, rows lake.Mark, after int64) (string, error) {
	// Neither a restore to before the mark nor emptying the table leaves the marked file live.
	if _, live := f.at.live[keyOf(rows.File)]; live {
		return "", nil
	}
	files := len(f.at.live)
	for version := f.at.version; version > after && f.at.undisturbed != (lastLook{rows, after, version}); version-- {
		_, actions, err := f.readEntry(ctx, version)
		if errors.Is(err, store.ErrNotFound) {
			if len(f.at.live) == 0 {
				return "the table was emptied, in a commit whose log entry has expired", nil
			}
			break
		} else if err != nil {
			return "", err
		}
		c := summarizeCommit(actions)
		target, err := strconv.ParseInt(c.parameter("version"), 10, 64)
		switch restore := c.text("operation") == "RESTORE"; {
		case restore && err == nil && target < rows.Version:
			return fmt.Sprintf("version %d restored the table to version %d, before the rows of version %d", version, target, rows.Version), nil
		case restore && err == nil && target < version:
			version = target + 1 // what lay between is undone
			continue
		case restore && c.removed > 0:
			return fmt.Sprintf("version %d restored the table to an earlier time, without the rows of version %d", version, rows.Version), nil
		}
		if files += c.removed - c.added; c.empties(files) {
			return fmt.Sprintf("version %d removed all the table's rows", version), nil
		}
	}
	return "", nil
}

type commitSummary struct {
	info           map[string]any
	added, removed int
	deleted        int // files removed as a change of data, and not to rearrange it
}

func summarizeCommit(actions []action) (c commitSummary) {
	for _, a := range actions {
		switch {
		case a.CommitInfo != nil:
			c.info, _ = a.CommitInfo.(map[string]any)
		case a.Add != nil:
			c.added++
		case a.Remove != nil:
			c.removed++
			if a.Remove.DataChange {
				c.deleted++
			}
		}
	}
	return c
}

func (c commitSummary) text(key string) string {
	text, _ := c.info[key].(string)
	return text
}

func (c commitSummary) parameter(key string) string {
	if parameters, _ := c.info["operationParameters"].(map[string]any); parameters[key] != nil {
		return fmt.Sprint(parameters[key])
	}
	return ""
}

// empties reports whether the commit left none of the rows of a table of so many files.
func (c commitSummary) empties(files int) bool {
	if c.text("engineInfo") == engineName && c.text("operation") == "MERGE" {
		return false // the changes of a keyed table said so
	}
	// These write the rows that they keep to new files.
	selective := slices.Contains([]string{"DELETE", "UPDATE", "MERGE"}, c.text("operation")) ||
		c.parameter("predicate") != "" || c.text("engineInfo") == engineName
	return c.deleted > 0 && c.deleted >= files && (c.added == 0 || !selective)
}
