//go:build integration

package integration

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"landfall/integration/rig"
	"landfall/internal/dest"
	"landfall/internal/dest/desttest"
	"landfall/internal/dest/files"
)

// globReader is DuckDB's search of the folder that place returns.
func globReader(format string, place func() (string, error)) []outsideReader {
	return []outsideReader{{"DuckDB", func() ([]rig.Row, error) {
		folder, err := place()
		if err != nil {
			return nil, err
		}
		return rig.DuckDBFiles("select _kafka_partition as p, _kafka_offset as o, n from " + globbed(folder, format))
	}}}
}

func TestFilesKilledWorkersLoseAndDoubleNothing(t *testing.T) {
	p := newPipeline(t, crashPartitions).filesAt("jsonl", "prefix=x")
	staged := func() int { return len(p.files("_landfall/x-files/staging/*.staged")) }
	p.storm(*crashKills/4, landing{staged, globReader("jsonl", func() (string, error) { return p.table, nil })})
	t.Logf("%d files, and %d left in staging", len(p.files("*.jsonl")), staged())
}

// inEachWeather runs a test in each stand-in, reached directly and through a proxy that makes trouble.
func inEachWeather(t *testing.T, share float64, test func(t *testing.T, sites func(*testing.T) (direct, reached *rig.Site))) {
	inEachCloud(t, func(t *testing.T, cloud *rig.Cloud) {
		t.Run("fair", func(t *testing.T) {
			t.Parallel()
			test(t, func(t *testing.T) (_, _ *rig.Site) { site := cloud.Site(t); return site, site })
		})
		t.Run("bad", func(t *testing.T) {
			t.Parallel()
			weather := cloud.Site(t).Weather(share)
			test(t, func(t *testing.T) (_, _ *rig.Site) { site := cloud.Site(t); return site, site.Rough(t, weather) })
			weather.Expect(t)
		})
	})
}

func TestFilesConformInEachStore(t *testing.T) {
	inEachWeather(t, 0.03, func(t *testing.T, sites func(*testing.T) (_, _ *rig.Site)) {
		desttest.Run(t, func(t *testing.T) desttest.Open {
			_, site := sites(t)
			return func(pipeline string) dest.Table { return files.New(site.Open(t), files.Options{Prefix: "x"}, pipeline) }
		})
	})
}

func TestFilesKilledWorkersInEachStore(t *testing.T) {
	inEachWeather(t, 0.06, func(t *testing.T, sites func(*testing.T) (_, _ *rig.Site)) {
		direct, site := sites(t)
		p := pipelineTo(t, site, crashPartitions)
		p.flags = append(p.flags, rig.Settings("type=files", "format=csv")...)
		p.storm(storeKills, landing{countFiles(t, direct, ".staged"), globReader("csv", direct.Mirror)})
	})
}

func TestFilesAreReplacedInEachStore(t *testing.T) {
	inEachCloud(t, func(t *testing.T, cloud *rig.Cloud) {
		site := cloud.Site(t)
		p := pipelineTo(t, site, 1)
		p.flags = append(p.flags, rig.Settings("type=files", "folder=a b", "prefix=x", "strategy=replace", "partition_by=[c]")...)
		p.produce(`{"n":0,"c":"a:b"}`, `{"n":1,"c":"é"}`)
		p.load(clean(2))
		p.produce(`{"n":2,"c":"é"}`)
		p.load(clean(1), "--set", "destination.keep_positions=true")
		folder, err := site.Mirror()
		if err != nil {
			t.Fatal(err)
		}
		filesHold(t, "rows", `{"n":2,"c":"é"}`)(rig.DuckDBFiles("select n, c from " + globbed(folder+"/a b", "parquet")))
	})
}

func TestFilesWorkerThatWasStoppedDropsItsRecords(t *testing.T) {
	p := newPipeline(t, 1).filesAt("jsonl", "prefix=x")
	p.produce(`{"n":0}`)
	a := rig.Start(t, p.args("stream", "--set", "flush.interval=3s")...)
	files := func(n int) func() bool { return func() bool { return len(p.files("*.jsonl")) == n } }
	rig.Eventually(t, "the worker commits", files(1))
	p.produce(`{"n":1}`, `{"n":2}`)
	time.Sleep(200 * time.Millisecond) // for it to fetch them
	a.Signal(syscall.SIGSTOP)
	p.produce(`{"n":3}`, `{"n":4}`)
	p.load(clean(4))
	a.Signal(syscall.SIGCONT)
	rig.Eventually(t, "the worker meets a conflict", func() bool { return strings.Contains(a.Stderr(), "another writer got there first") })
	p.produce(`{"n":5}`)
	rig.Eventually(t, "the worker goes on", files(3))
	p.stop(a)
	filesHold(t, "rows by file", `{"n":[0]}`, `{"n":[1,2,3,4]}`, `{"n":[5]}`)(
		rig.DuckDBFiles("select list(n order by n) as n from " + globbed(p.table, "jsonl") + " group by filename order by filename"))
}
