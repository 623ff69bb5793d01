package delta

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"landfall/internal/dest/stored"
)

const (
	day     = 24 * time.Hour
	forever = 50 * 365 * day

	removeRetentionKey = "delta.deletedFileRetentionDuration"

	defaultRemoveRetention, defaultLogRetention = 7 * day, 30 * day
	// shortestLogRetention is well above the time for which a writer trusts a snapshot. An
	// entry that expired within that would free its number for that writer to win.
	shortestLogRetention = 10 * time.Minute
	// foreignGrace is how long clean-up has to find another engine's file by its expired remove.
	foreignGrace = 30 * day
)

var intervalUnits = map[string]time.Duration{
	"nanosecond": time.Nanosecond, "microsecond": time.Microsecond, "millisecond": time.Millisecond,
	"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day,
}

// removeRetention returns how long removed files are kept for readers of old versions.
func removeRetention(settings map[string]string) time.Duration {
	return interval(settings, removeRetentionKey, defaultRemoveRetention)
}

func logRetention(settings map[string]string) time.Duration {
	if text, set := settings["delta.enableExpiredLogCleanup"]; set && !strings.EqualFold(strings.TrimSpace(text), "true") {
		return forever
	}
	return max(interval(settings, "delta.logRetentionDuration", defaultLogRetention), shortestLogRetention)
}

// removeRule judges an add, or a remove and its time.
type removeRule func(file *fileAction, removedAt *int64) bool

// keptRemoves returns a test of the removes that a checkpoint must hold. Within the retention
// they keep clean-up off a file. After it they lead clean-up to the file, until that may
// be taken for an orphan, as only Landfall's own are.
func keptRemoves(settings map[string]string, now time.Time) removeRule {
	expired := now.Add(-max(removeRetention(settings), stored.OrphanLife)).UnixMilli()
	return func(file *fileAction, removedAt *int64) bool {
		return removedAt == nil || *removedAt >= expired ||
			*removedAt >= expired-foreignGrace.Milliseconds() && !ownData.MatchString(path.Base(file.Path))
	}
}

// interval takes a setting that we cannot read to mean for ever.
func interval(settings map[string]string, key string, unset time.Duration) time.Duration {
	text, set := settings[key]
	if !set {
		return unset
	}
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval"))
	if len(words) == 0 || len(words)%2 != 0 {
		return forever
	}
	var total time.Duration
	for pair := range slices.Chunk(words, 2) {
		count, err := strconv.ParseInt(pair[0], 10, 64)
		unit := intervalUnits[strings.TrimSuffix(pair[1], "s")]
		if err != nil || unit == 0 || count < 0 || count > int64((forever-total)/unit) {
			return forever
		}
		total += time.Duration(count) * unit
	}
	return total
}
