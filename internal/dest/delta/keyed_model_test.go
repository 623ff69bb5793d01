package delta

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"landfall/internal/dest"
	"landfall/internal/dest/desttest"
	"landfall/internal/fault"
	"landfall/internal/keyed"
	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/store/storetest"
)

// plot is the changes in two partitions, and what a plain map makes of them.
type plot struct {
	logs    [2][]desttest.Change
	rows    map[int64]map[string]any
	letters int
}

const plotLength, plotKeys = 60, 6

var keyedSeeds = flag.Int("keyed.seeds", 6, "how many histories of each kind to try")

func text(row map[string]any) string {
	data, _ := json.Marshal(row)
	return string(data)
}

// scattered has each key in both partitions, in any order. The highest order_by since the last truncate wins.
// order_by does not fall across a truncate: a change that lost before the truncate came is not kept.
func scattered(r *rand.Rand) plot {
	p, best := plot{rows: map[int64]map[string]any{}}, map[int64]int64{}
	for step, floor := int64(1), int64(1); step <= plotLength; step++ {
		id := r.Int64N(plotKeys)
		row := map[string]any{"id": id, "n": step}
		c := desttest.Change{Row: text(row), OrderBy: floor + r.Int64N(8) + step/8, Position: step, At: 1 + r.Int64N(1000)}
		switch roll := r.IntN(40); {
		case roll == 0:
			c.Op, c.OrderBy, floor = keyed.Truncate, 0, floor+8
			clear(p.rows)
		case roll < 10:
			if c.Op = keyed.Delete; c.OrderBy >= best[id] {
				delete(p.rows, id)
			}
		case c.OrderBy >= best[id]:
			p.rows[id] = row
		}
		best[id] = max(best[id], c.OrderBy)
		log := &p.logs[r.IntN(2)]
		*log = slices.Insert(*log, r.IntN(len(*log)+1), c)
	}
	return p
}

// tombstoned has each key in one partition, with order_by out of order, and tombstones that have none.
func tombstoned(r *rand.Rand) plot {
	p, best := plot{rows: map[int64]map[string]any{}}, map[int64]int64{}
	for step := int64(1); step <= plotLength; step++ {
		id := r.Int64N(plotKeys)
		row := map[string]any{"id": id, "n": step}
		c := desttest.Change{Row: text(row), OrderBy: 1 + r.Int64N(8) + step/8, At: step, Topic: fmt.Sprint("topic", id%2)}
		switch {
		case r.IntN(30) == 0:
			c.Op, c.OrderBy = keyed.Truncate, 0
			maps.DeleteFunc(p.rows, func(other int64, _ map[string]any) bool { return other%2 == id%2 })
			maps.DeleteFunc(best, func(other, _ int64) bool { return other%2 == id%2 })
		case r.IntN(4) == 0:
			c.Op, c.OrderBy = keyed.Delete, 0
			delete(p.rows, id)
		case c.OrderBy >= best[id]:
			p.rows[id], best[id] = row, c.OrderBy
		}
		p.logs[id%2] = append(p.logs[id%2], c)
	}
	return p
}

// captured is two change streams, each a topic, with every operation.
func captured(r *rand.Rand) plot {
	p, broken := plot{rows: map[int64]map[string]any{}}, map[int64]bool{}
	deletes := []keyed.Op{keyed.Delete, keyed.SoftDelete}[r.IntN(2)]
	for step := int64(1); step <= plotLength; step++ {
		id := r.Int64N(plotKeys)
		row, old := map[string]any{"id": id, "n": step, "text": fmt.Sprint(step)}, p.rows[id]
		c := desttest.Change{Row: text(row), Position: step, At: 2 * step, Topic: fmt.Sprint("topic", id%2)}
		switch roll := r.IntN(40); {
		case roll == 0:
			c.Op = keyed.Truncate
			maps.DeleteFunc(p.rows, func(other int64, _ map[string]any) bool { return other%2 == id%2 })
		case roll < 3:
			c.Op, broken[id] = keyed.Gap, true
		case roll < 9:
			c.Op, c.Row, broken[id] = deletes, text(map[string]any{"id": id, "_deleted": true}), true
			if deletes == keyed.Delete || old == nil {
				delete(p.rows, id)
			} else {
				old["_deleted"] = true
			}
		case roll < 24:
			c.Op, c.Only, c.Paths = keyed.Patch, roll%2 == 0, [][]string{{"n"}, {"text"}}[roll%2]
			if old == nil || broken[id] {
				p.letters++
			} else {
				old["n"] = step
			}
		default:
			p.rows[id], broken[id] = row, false
		}
		if p.logs[id%2] = append(p.logs[id%2], c); c.Op == deletes {
			c.Position, c.At = 0, c.At+1
			p.logs[id%2] = append(p.logs[id%2], c)
		}
	}
	if slices.ContainsFunc(slices.Concat(p.logs[:]...), func(c desttest.Change) bool { return c.Op == keyed.Truncate }) {
		p.letters = -1 // a patch is no letter if a truncate in its own batch removes it anyway
	}
	return p
}

func TestAnyHistoryGivesTheModelsTable(t *testing.T) {
	for name, invent := range map[string]func(*rand.Rand) plot{"scattered": scattered, "tombstoned": tombstoned, "captured": captured} {
		for seed := range uint64(*keyedSeeds) {
			t.Run(fmt.Sprint(name, "/seed", seed), func(t *testing.T) {
				t.Parallel()
				r := rand.New(rand.NewPCG(seed, 0))
				p := invent(r)
				w := p.play(t, r)
				var want []string
				for _, row := range p.rows {
					want = append(want, text(row))
				}
				w.expectKeyed(want...)
				if got := len(desttest.Letters(t, w.table)); p.letters >= 0 && got != p.letters {
					t.Fatalf("%d dead letters, want %d", got, p.letters)
				}
			})
		}
	}
}

// play loads the plot with two workers, which crash, take each other's partitions, and meet compactions.
func (p plot) play(t *testing.T, r *rand.Rand) *writer {
	first := create(t, items)
	first.set("delta.checkpointInterval", "5")
	workers, ready := [2]*writer{first, first.restart()}, [2]*dest.Commit{}
	for most := 1 + r.IntN(25); ; {
		i := r.IntN(2)
		w := workers[i]
		if r.IntN(8) == 0 {
			w.store.SetCue(storetest.FailCall(1+r.IntN(12), r.IntN(2) == 0))
		}
		var err error
		if ready[i] != nil {
			_, err = w.table.Commit(t.Context(), *ready[i])
			ready[i] = nil
		} else if ready[i], err = p.next(w, r.IntN(2), 1+r.IntN(most)); ready[i] == nil && err == nil && p.done(w) {
			return w.restart()
		}
		switch {
		case errors.Is(err, storetest.ErrInjected) && !errors.Is(err, fault.ErrFinal):
			workers[i], ready[i] = w.restart(), nil
		case err != nil && !errors.Is(err, ledger.ErrConflict):
			t.Fatal(err)
		case r.IntN(10) == 0:
			w.restart().rearrange(r.IntN(3) > 0)
		}
	}
}

func (p plot) done(w *writer) bool {
	at := w.head.Ledger.Positions
	return int(at[p0].Offset) == len(p.logs[0]) && int(at[p1].Offset) == len(p.logs[1])
}

// next stages up to so many changes of a partition, if it has any left.
func (p plot) next(w *writer, index, most int) (_ *dest.Commit, err error) {
	if w.head, err = w.table.Head(w.Context()); err != nil {
		return nil, err
	}
	partition := []record.Partition{p0, p1}[index]
	from := int(w.head.Ledger.Positions[partition].Offset)
	to := min(from+most, len(p.logs[index]))
	if from == to {
		return nil, nil
	}
	c, err := w.stageChanges(partition, 1, p.logs[index][from:to]...)
	c.Change.To[partition] = ledger.Position{Offset: int64(to)}
	return &c, err
}

// rearrange compacts the table, as Landfall does or as another engine might.
func (w *writer) rearrange(ours bool) {
	if !ours {
		w.optimize()
		return
	}
	_, err := w.table.Upkeep(w.Context(), dest.Upkeep{Thorough: true, Memory: 16 << 20})
	w.must(err)
}
