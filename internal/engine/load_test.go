package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"landfall/internal/batch"
	"landfall/internal/dest"
	"landfall/internal/dest/desttest"
	"landfall/internal/fault"
	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/source"
)

func TestLoadResumes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.expectLoad(0)
		w.equal("partitions in the ledger", len(w.head().Ledger.Positions), 2)
		w.fill(p0, 1)
		w.expectLoad(1)
		w.expectLoad(0)
		w.expectAll()
		w.equal("groups joined", len(w.groups), 0)
	})
}

func TestLoadEndsWhereTheTopicDidAtItsStart(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fill(p0, 5)
		w.fetchRecords, w.fetchTime = 1, time.Second
		k := w.spawn(Load)
		w.pass(2 * time.Second)
		w.fill(p0, 5)
		w.fill(p1, 5)
		w.equal("records", w.read(k.wait()), int64(5))
	})
}

func TestPositionsCommitWithoutRows(t *testing.T) {
	inWorld(t, func(w *world) {
		w.produce(p0, tombstone, marker, tombstone, marker)
		w.produce(p1, marker)
		counts, err := w.spawn(Load, func(c *Config) { c.Decode.Tombstones = "skip" }).wait()
		w.must(err)
		w.equal("counts", counts, record.Counts{Read: 2, Filtered: 2})
		w.equal("offsets", offsetsOf(w.head().Ledger), source.Offsets{p0: 4, p1: 1})
	})
}

func TestStartAndEndChooseRecords(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fill(p0, 10)
		w.fill(p1, 3)
		w.start, w.end = exactly(source.Offsets{p0: 4}), exactly(source.Offsets{p0: 6})
		w.expectLoad(5, func(c *Config) { c.Start = OnCommandLine })
		w.expectLanded(offsets(p0, 0, 4, 6), offsets(p1, 0, 0, 3))

		w.start, w.end = earliest, latest
		err := w.failLoad(func(c *Config) { c.Start = OnCommandLine })
		w.expectStop(err, "landfall reset orders.yaml --position")
		w.equal("usage", errors.Is(err, fault.ErrUsage), true)
		w.expectLoad(4, func(c *Config) { c.Start = InFile })
		w.contains(w.log.String(), "start is ignored")
	})
}

func TestLatestIsResolvedOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fill(p0, 3)
		w.start = latest
		w.expectLoad(0)
		w.fill(p0, 2)
		w.create("later", 1)
		later := record.Partition{Topic: "later"}
		w.fill(later, 2)
		w.expectLoad(4)
		w.expectLanded(offsets(p0, 0, 3, 5), offsets(later, 0, 0, 2))
	})
}

func TestStoppedLoadCommitsWhatItHoldsAndFails(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fill(p0, 9)
		w.fetchRecords, w.fetchTime = 1, time.Second
		k := w.spawn(Load)
		w.pass(3500 * time.Millisecond)
		counts, err := k.stop()
		w.expectStop(err, "stopped before the end")
		w.equal("committed", counts.Read, int64(3))
		w.expectLoad(6)
		w.expectAll()
	})
}

func TestFlushSizeCountsRecordBytes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fill(p0, 7)
		w.fill(p1, 3)
		var sizes []int64
		w.expectLoad(10, commitSizes(&sizes), func(c *Config) { c.Options.Flush.Size = 4 * 7 })
		w.equal("commits", sizes, []int64{4, 4, 2})
		w.expectAll()
	})
}

func TestMemoryCutsFlushes(t *testing.T) {
	big := strings.Repeat("x", 200_000)
	for name, value := range map[string]string{"rows": `{"s":"` + big + `"}`, "dead letters": big} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.produce(p0, slices.Repeat([]string{value}, 200)...)
				var sizes []int64
				c := w.config(commitSizes(&sizes))
				c.Options.Memory, c.Options.DeadLetters.Max = minMemory, "100%"
				w.equal("records", w.read(Load(w.Context(), c)), int64(200))
				// Beyond its share, a flush takes only the chunks that were on their way.
				most := c.Options.flushMemory() + int64(2*c.Options.workers()+1)*chunkSize*3/2
				if held := slices.Max(sizes) * int64(len(big)); held > most {
					w.Fatalf("a flush held %d bytes, more than %d", held, most)
				}
			})
		})
	}
}

// scatteredTable says of each buffer that it has many partitions.
type scatteredTable struct {
	*desttest.Table
	overlapped *atomic.Bool
}

func (t scatteredTable) NewBuffer() dest.Buffer {
	if t.Buffers.Load() > 0 {
		t.overlapped.Store(true)
	}
	return scatteredBuffer{t.Table.NewBuffer()}
}

type scatteredBuffer struct{ dest.Buffer }

func (scatteredBuffer) Partitions() int { return manyPartitions }

func TestFlushOfManyPartitionsTakesTheMemoryOfTwo(t *testing.T) {
	inWorld(t, func(w *world) {
		big := strings.Repeat("x", 200_000)
		w.produce(p0, slices.Repeat([]string{`{"s":"` + big + `"}`}, 200)...)
		var sizes []int64
		c := w.config(commitSizes(&sizes))
		table := scatteredTable{c.Table.(*desttest.Table), new(atomic.Bool)}
		c.Table, c.Options.Memory = table, minMemory
		w.equal("records", w.read(Load(w.Context(), c)), int64(200))
		room, slack := 2*c.Options.flushMemory(), int64(2*c.Options.workers()+1)*chunkSize*3/2
		if held := slices.Max(sizes) * int64(len(big)); held < room*3/4 || held > room+slack || table.overlapped.Load() {
			w.Fatalf("a flush held %d bytes in a room of %d; beside another: %v", held, room, table.overlapped.Load())
		}
	})
}

// measuredTable notes the bytes that each chunk made as columns.
type measuredTable struct {
	*desttest.Table
	lengths chan int
}

func (t measuredTable) NewBuffer() dest.Buffer { return measuredBuffer{t.Table.NewBuffer(), t.lengths} }

type measuredBuffer struct {
	dest.Buffer
	lengths chan int
}

func (b measuredBuffer) Add(rows *batch.Batch) error {
	b.lengths <- rows.Length()
	return b.Buffer.Add(rows)
}

func TestChunksShrinkWhereRowsGrowAsColumns(t *testing.T) {
	inWorld(t, func(w *world) {
		w.produce(p0, slices.Repeat([]string{`{"l":[1` + strings.Repeat(",1", 2000) + `]}`}, 1000)...)
		c := w.config()
		table := measuredTable{c.Table.(*desttest.Table), make(chan int, 1000)}
		c.Table, c.Options.Memory = table, minMemory
		w.equal("records", w.read(Load(w.Context(), c)), int64(1000))
		<-table.lengths // of the sample, which comes before anything is known
		for close(table.lengths); len(table.lengths) > 0; {
			if length := <-table.lengths; length > workerMemory/2 {
				w.Fatalf("a chunk made %d bytes of columns", length)
			}
		}
	})
}

func TestNextFlushDecodesWhileOneCommits(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fill(p0, 10)
		w.fetchRecords = 1
		thaw := make(chan struct{})
		k := w.spawn(Load, recordByRecord, frozenUntil(thaw))
		w.pass(time.Second)
		w.equal("flushes in hand", k.handle.Buffers.Load(), int32(2))
		close(thaw)
		w.equal("records", w.read(k.wait()), int64(10))
	})
}

func TestProgressReachesItsTotal(t *testing.T) {
	inWorld(t, func(w *world) {
		w.produce(p0, `{"n":1}`, marker, `{"n":2}`)
		w.fetchRecords = 1
		var seen []Progress
		w.expectLoad(2, func(c *Config) { c.Progress = func(p Progress) { seen = append(seen, p) } })
		w.equal("first", seen[0], Progress{Total: 3})
		w.equal("second", seen[1], Progress{Done: 1, Total: 3, Records: 1, Bytes: 7})
		w.equal("last", seen[len(seen)-1], Progress{Done: 3, Total: 3, Records: 2, Bytes: 14, Committed: record.Counts{Read: 2, Loaded: 2, Rows: 2}})
	})
}

func TestTriggersSplitByBacklog(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fill(p0, 20)
		w.fill(p1, 5)
		var moves []source.Offsets
		w.expectLoad(25, func(c *Config) { c.Reading.MaxOffsetsPerTrigger = 10 }, beforeRecordsLand(func(_ context.Context, c *dest.Commit) error {
			moves = append(moves, offsetsOf(&ledger.Ledger{Positions: c.Change.To}))
			return nil
		}))
		w.equal("commits", moves, []source.Offsets{{p0: 8, p1: 2}, {p0: 16, p1: 4}, {p0: 20, p1: 5}})
	})
}

func TestRenamedPipelineIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fill(p0, 2)
		w.expectLoad(2)
		w.expectStop(w.failLoad(w.named("new")), `name: "default"`, "another destination", "landfall reset orders.yaml --position earliest")
		w.reset(w.named("new"))
		w.expectLoad(2, w.named("new"))
		w.expectLanded(offsets(p0, 0, 0, 2), offsets(p0, 1, 0, 2))
	})
}

func TestPipelinesOverOtherTopicsShareATable(t *testing.T) {
	inWorld(t, func(w *world) {
		w.expectLoad(0)
		refunds := newCluster()
		refunds.create("refunds", 1)
		refunds.fill(record.Partition{Topic: "refunds"}, 2)
		fromRefunds := func(c *Config) { c.Source = refunds }
		w.expectLoad(2, w.named("refunds"), fromRefunds)
		refunds.create("orders", 1)
		w.expectStop(w.failLoad(w.named("refunds"), fromRefunds), "orders/0", `"default"`)
	})
}

func TestGuardsOnBadRecords(t *testing.T) {
	const good, bad, framed, misfit = `{"n":1}`, `{"n":`, "\x00\x00\x00\x00\x01\x02a", `{"n":"one"}`
	mix := func(goods int, other string, others int) []string {
		return slices.Concat(slices.Repeat([]string{good}, goods), slices.Repeat([]string{other}, others))
	}
	for name, c := range map[string]struct {
		before, values []string
		dead, rescued  Limit
		refusal        string
	}{
		"a few bad":                {values: mix(1, bad, 98)},
		"half bad":                 {values: mix(50, bad, 50)},
		"over half bad":            {values: mix(49, bad, 51), refusal: "format is probably wrong"},
		"bad after the first row":  {before: mix(1, bad, 0), values: mix(0, bad, 100)},
		"bad after only letters":   {before: mix(0, bad, 1), values: mix(0, bad, 100), refusal: "offset 1 of orders/0"},
		"framed":                   {values: mix(0, framed, 1), refusal: "registry"},
		"a stray framed record":    {values: mix(2, framed, 1)},
		"max replaces the rule":    {values: mix(0, framed, 100), dead: "100%"},
		"at a count":               {values: mix(5, bad, 2), dead: "2"},
		"past a count":             {values: mix(5, bad, 3), dead: "2", refusal: "dead_letters.max of 2"},
		"none allowed":             {values: mix(5, bad, 1), dead: "0", refusal: "dead_letters.max"},
		"at a share":               {values: mix(19, bad, 1), dead: "5%"},
		"past a share":             {values: mix(18, bad, 1), dead: "5%", refusal: "1 of 19"},
		"rescued within its limit": {before: mix(1, bad, 0), values: mix(3, misfit, 1), rescued: "25%"},
		"rescued past its limit":   {before: mix(1, bad, 0), values: mix(2, misfit, 1), rescued: "25%", refusal: `most at "n"`},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.produce(p0, c.before...)
				w.expectLoad(int64(len(c.before)))
				w.produce(p0, c.values...)
				err := w.failLoad(func(config *Config) { config.Options.DeadLetters.Max, config.Options.Rescued.Max = c.dead, c.rescued })
				if c.refusal == "" {
					w.must(err)
					w.expectAll()
					return
				}
				w.expectStop(err, c.refusal)
				w.expectLanded(offsets(p0, 0, 0, int64(len(c.before))))
			})
		})
	}
}

func TestDecodeStopKeepsEarlierFlushesOnly(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fill(p0, 1)
		w.expectLoad(1)
		w.produce(p0, `{"n":2}`, `{"new":3}`, `{"n":4}`)
		counts, err := w.spawn(Load, recordByRecord, func(c *Config) { c.Decode.SchemaChanges = "stop" }).wait()
		w.expectStop(err, "new")
		w.equal("committed", counts.Read, int64(1))
		w.expectLanded(offsets(p0, 0, 0, 2))
	})
}

func TestSettingsThatDoNotFit(t *testing.T) {
	inWorld(t, func(w *world) {
		keep := func(c *Config) { c.Writing.KeepPositions = true }
		for part, settings := range map[string][]setting{
			"64 MiB":         {func(c *Config) { c.Options.Memory = 1 << 20 }},
			"more than zero": {func(c *Config) { c.Options.Flush.Interval = 0 }},
			"for ever":       {func(c *Config) { c.Reading.Retries = new(-2) }},
			"keep_positions": {keep},
			"unique_group":   {keep, strategy(dest.Replace), uniqueGroup},
		} {
			w.expectStop(w.failLoad(settings...), part)
		}
		_, err := w.spawn(Stream, strategy(dest.Truncate)).wait()
		w.expectStop(err, "landfall load")
		w.equal("table id", w.head().TableID, "")
	})
	for text, valid := range map[string]bool{"0": true, "2.5 %": true, "": false, "-1": false, "1.5": false, "101%": false, "NaN%": false} {
		if err := new(Limit).UnmarshalText([]byte(text)); (err == nil) != valid {
			t.Errorf("limit %q: %v", text, err)
		}
	}
}

func TestAnEndBeforeTheStartIsPointedOut(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fill(p0, 5)
		w.start, w.end = exactly(source.Offsets{p0: 4}), exactly(source.Offsets{p0: 2})
		w.expectLoad(0)
		w.contains(w.log.String(), "end is before start")
	})
}
