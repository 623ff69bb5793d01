package delta

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const defaultRemoveRetention = 7 * 24 * time.Hour

var intervalUnits = map[string]time.Duration{
	"nanosecond": time.Nanosecond, "microsecond": time.Microsecond, "millisecond": time.Millisecond,
	"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

// removeRetention returns how long removes stay in checkpoints, where they keep VACUUM off
// files that old versions need. A setting that we cannot read keeps them for good.
func removeRetention(settings map[string]string) time.Duration {
	const forever = 50 * 365 * 24 * time.Hour
	text, set := settings["delta.deletedFileRetentionDuration"]
	if !set {
		return defaultRemoveRetention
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
