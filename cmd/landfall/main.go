// Landfall loads Kafka topics into tables, exactly once.
package main

import (
	"os"

	"landfall/internal/cli"
	"landfall/internal/config"
	"landfall/internal/dest/delta"
)

// catalog is the one list of destinations.
var catalog = config.Catalog{
	Destinations: []config.DestinationType{
		config.NewDestinationType("delta", delta.Open),
	},
}

func main() { os.Exit(cli.Main(catalog)) }
