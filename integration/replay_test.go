//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"landfall/integration/rig"
)

func TestKilledReplaysLandEachLetterOnce(t *testing.T) {
	const letters, kills = 3000, 5
	p := newPipeline(t, 1)
	values := make([]string, letters)
	for i := range values {
		values[i] = fmt.Sprintf(`{"n":"w%d","pad":"%s"}`, i, strings.Repeat("x", 8000))
	}
	p.produce(values...)
	p.load(rig.Counts{Read: letters, DeadLetters: letters}, "--set", "columns=[{column: n, type: int}]", "--set", "dead_letters.max=100%")

	// Little memory makes for many commits. Each kill falls at another point after one.
	replay := []string{"dead", "replay", "--to", p.table, "--verbose", "--set", "memory=64MiB", "--set", "flush.size=64KiB",
		"--set", "columns=[{source_path: n, column: word, type: string}]"}
	for i := range kills {
		r := rig.Start(t, replay...)
		for !r.Exited() && !strings.Contains(r.Stderr(), "committed") {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Duration(i) * time.Millisecond)
		if r.Kill(); i == 0 && p.rows() == letters {
			t.Fatalf("the replay was done before it was killed:\n%s", r.Stderr())
		}
	}
	rig.Succeed(t, replay...)
	p.expect("select count(*) as n, count(distinct _kafka_offset) as offsets from t where word = concat('w', _kafka_offset)",
		fmt.Sprintf(`{"n":%d,"offsets":%[1]d}`, letters))
	if left := rig.Succeed(t, "dead", "list", "--to", p.table, "--json"); left != "" {
		t.Errorf("letters are left: %.200s", left)
	}
}
