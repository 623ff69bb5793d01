// Landfall loads Kafka topics into tables, exactly once.
package main

import (
	"os"

	"landfall/internal/cli"
	"landfall/internal/config"
	"landfall/internal/decode"
	"landfall/internal/decode/json"
	"landfall/internal/dest/delta"
)

// catalog is the one list of formats and destinations.
var catalog = config.Catalog{
	Formats: map[string]decode.Format{"json": json.Format{}},
	Destinations: []config.DestinationType{
		config.NewDestinationType("delta", delta.Open),
	},
}

func main() { os.Exit(cli.Main(catalog)) }
