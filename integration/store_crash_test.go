//go:build integration

package integration

import (
	"strings"
	"testing"

	"landfall/integration/rig"
)

// storeKills is few, as there are many cases; -crash.seed varies them.
const storeKills = 4

// pipelineTo returns a pipeline from a new topic into a site.
func pipelineTo(t *testing.T, site *rig.Site, partitions int32) *pipeline {
	p := pipelineOn(t, rig.SharedKafka(t), partitions)
	p.table, p.flags = site.Location, site.Flags()
	return p
}

// countFiles returns a count of the site's files whose names end in suffix.
func countFiles(t *testing.T, site *rig.Site, suffix string) func() int {
	st := site.Open(t)
	return func() (n int) {
		for info, err := range st.Walk(t.Context(), ".") {
			if err != nil {
				t.Fatal(err)
			}
			if strings.HasSuffix(info.Name, suffix) && !strings.HasPrefix(info.Name, "_delta_log/") {
				n++
			}
		}
		return n
	}
}

func TestStoreKilledWorkersLoseAndDoubleNothing(t *testing.T) {
	inEachCloud(t, func(t *testing.T, cloud *rig.Cloud) {
		site := cloud.Site(t)
		pipelineTo(t, site, crashPartitions).storm(storeKills, landing{countFiles(t, site, ".parquet"), readersOfDelta(site.Readable)})
	})
}

func TestStoreKilledWorkersInBadWeather(t *testing.T) {
	inEachCloud(t, func(t *testing.T, cloud *rig.Cloud) {
		site := cloud.Site(t)
		weather := site.Weather(0.08)
		p := pipelineTo(t, site.Rough(t, weather), crashPartitions)
		p.storm(storeKills, landing{countFiles(t, site, ".parquet"), readersOfDelta(site.Readable)})
		weather.Expect(t)
	})
}
