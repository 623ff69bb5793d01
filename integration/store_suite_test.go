//go:build integration

package integration

import (
	"log/slog"
	"net/http"
	"testing"

	"landfall/integration/rig"
	"landfall/internal/dest"
	"landfall/internal/dest/delta"
	"landfall/internal/dest/desttest"
	"landfall/internal/store"
	"landfall/internal/store/storetest"
)

// inEachCloud runs a test against every stand-in, side by side.
func inEachCloud(t *testing.T, test func(*testing.T, *rig.Cloud)) {
	t.Parallel()
	for _, cloud := range rig.Clouds {
		t.Run(cloud.Name, func(t *testing.T) {
			t.Parallel()
			test(t, cloud)
		})
	}
}

func TestStoreSuite(t *testing.T) {
	inEachCloud(t, func(t *testing.T, cloud *rig.Cloud) {
		storetest.Run(t, func(t *testing.T) store.Store { return cloud.Site(t).Open(t) })
	})
}

func TestStoreSuiteInBadWeather(t *testing.T) {
	inEachCloud(t, func(t *testing.T, cloud *rig.Cloud) {
		weather := cloud.Site(t).Weather(0.1)
		// After a lost reply these may rightly report a collision with themselves, which
		// the suite does not expect. Destinations must cope, and their suite has no such mercy.
		weather.Spare = func(r *http.Request) bool {
			return r.Header.Get("If-None-Match")+r.Header.Get("If-Match")+r.URL.Query().Get("ifGenerationMatch") != ""
		}
		storetest.Run(t, func(t *testing.T) store.Store { return cloud.Site(t).Rough(t, weather).Open(t) })
		weather.Expect(t)
	})
}

func deltaAt(t *testing.T, site *rig.Site) desttest.Open {
	return func(pipeline string) dest.Table {
		return delta.New(site.Open(t), pipeline, slog.New(slog.DiscardHandler))
	}
}

func TestStoreHoldsDelta(t *testing.T) {
	inEachCloud(t, func(t *testing.T, cloud *rig.Cloud) {
		desttest.Run(t, func(t *testing.T) desttest.Open { return deltaAt(t, cloud.Site(t)) })
	})
}

func TestStoreHoldsDeltaInBadWeather(t *testing.T) {
	inEachCloud(t, func(t *testing.T, cloud *rig.Cloud) {
		weather := cloud.Site(t).Weather(0.04)
		desttest.Run(t, func(t *testing.T) desttest.Open { return deltaAt(t, cloud.Site(t).Rough(t, weather)) })
		weather.Expect(t)
	})
}
