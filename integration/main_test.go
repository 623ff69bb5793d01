//go:build integration

// Package integration tries the landfall binary against real servers, and
// reads what it wrote with other people's software. Start it with integration/run.
package integration

import (
	"testing"

	"landfall/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
