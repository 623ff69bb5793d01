//go:build unix

package main

import (
	"fmt"
	"slices"
)

// defaultMemory is Landfall's default budget in MiB. Its peak may be a quarter more.
const defaultMemory = 512

func report(j job, costs map[string][]cost) {
	fmt.Printf("\n%s: %d records in %d partitions; medians of %d runs; outputs checked\n",
		j.name, j.Records, len(j.Topics)*int(j.Partitions), len(costs["landfall"]))
	fmt.Printf("%-9s %7s %7s %9s %11s %10s\n", "", "wall s", "CPU s", "peak MiB", "output MiB", "records/s")
	for _, name := range []string{"floor", "prepared", "peer", "delta", "landfall"} {
		if runs, ok := costs[name]; ok {
			c := median(runs)
			fmt.Printf("%-9s %7.2f %7.2f %9.0f %11.0f %10.0f\n", name, c.wall, c.cpu, c.peak, c.output, float64(j.Records)/c.wall)
		}
	}

	ours := median(costs["landfall"])
	if runs, ok := costs["peer"]; ok {
		peer := median(runs)
		fmt.Printf("Against the peer: %.2fx its records/s, %.2fx its CPU time, %.2fx its bytes\n",
			peer.wall/ours.wall, ours.cpu/peer.cpu, ours.output/peer.output)
	}
	if runs, ok := costs["delta"]; ok {
		delta := median(runs)
		fmt.Printf("Iceberg against Delta: %.2fx its records/s, %.2fx its CPU time\n", delta.wall/ours.wall, ours.cpu/delta.cpu)
	}
	fmt.Printf("Against the floor: %.2fx its wall time\n", ours.wall/median(costs["floor"]).wall)
	if runs, ok := costs["prepared"]; ok {
		floor := median(runs)
		fmt.Printf("Against the floor with prepared columns: %.2fx its wall time. It has %.2fx the peer's records/s\n",
			ours.wall/floor.wall, median(costs["peer"]).wall/floor.wall)
	}
	peak := slices.Max(column(costs["landfall"], func(c cost) float64 { return c.peak }))
	fmt.Printf("Highest peak: %.0f MiB, %.2fx the %d MiB budget (1.25x is allowed)\n", peak, peak/defaultMemory, defaultMemory)
}

func median(runs []cost) cost {
	of := func(field func(cost) float64) float64 {
		values := column(runs, field)
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return cost{
		wall:   of(func(c cost) float64 { return c.wall }),
		cpu:    of(func(c cost) float64 { return c.cpu }),
		peak:   of(func(c cost) float64 { return c.peak }),
		output: of(func(c cost) float64 { return c.output }),
	}
}

func column(runs []cost, field func(cost) float64) (values []float64) {
	for _, c := range runs {
		values = append(values, field(c))
	}
	return values
}
