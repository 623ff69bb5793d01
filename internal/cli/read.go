package cli

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"landfall/internal/config"
	"landfall/internal/fault"
	"landfall/internal/ops"
	"landfall/internal/record"
)

func (a *app) show() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [FILE]",
		Short: "Print rows of the table",
		Example: `  landfall show --to ./lake/orders
  landfall show orders.yaml --json | jq .total`,
		Args: oneFile,
	}
	settings, limit := a.settingsFor(cmd, config.NeedDestination, "name"), a.limitFor(cmd, "rows")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, err := settings.pipeline(args)
		if err != nil {
			return err
		}
		rows := &rowPrinter{app: a, left: limit()}
		s, err := ops.Rows(cmd.Context(), p, rows.add)
		if err != nil {
			return err
		}
		rows.finish(s)
		a.sayHowMany(len(rows.rows), "row", rows.more)
		return nil
	}
	return cmd
}

func (a *app) sayHowMany(n int, thing string, more bool) {
	switch {
	case a.json:
	case more:
		a.say("(the first %s; --limit 0 prints all)", count(n, thing))
	default:
		a.say("(%s)", count(n, thing))
	}
}

func (a *app) dead() *cobra.Command {
	list := &cobra.Command{
		Use:     "list [FILE]",
		Short:   "List dead letters, with the reason for each",
		Example: "  landfall dead list --to ./lake/orders --json",
		Args:    oneFile,
	}
	settings, limit := a.settingsFor(list, config.NeedDestination), a.limitFor(list, "dead letters")
	list.RunE = func(cmd *cobra.Command, args []string) error {
		p, err := settings.pipeline(args)
		if err != nil {
			return err
		}
		left, more, letters := limit(), false, letterTable()
		err = ops.DeadLetters(cmd.Context(), p, func(letter record.DeadLetter) bool {
			if more, left = left == 0, left-1; more {
				return false
			}
			if a.json {
				return a.printJSON(letterAsJSON(letter))
			}
			letters = append(letters, letterRow(letter))
			return true
		})
		if err != nil {
			return err
		}
		if len(letters) > 1 {
			a.printTable(letters)
		}
		a.sayHowMany(len(letters)-1, "dead letter", more)
		return nil
	}
	cmd := &cobra.Command{
		Use:   "dead",
		Short: "Look at records that could not become rows",
		RunE: func(*cobra.Command, []string) error {
			return fault.Usage("dead needs a command: landfall dead list [FILE]")
		},
	}
	cmd.AddCommand(list, unbuilt("replay"))
	return cmd
}

func letterTable() table { return table{{"partition", "offset", "value", "reason"}} }

func letterRow(l record.DeadLetter) []string {
	const wideReason = 200
	value := "null"
	if l.Record.Value != nil {
		value = clip(string(l.Record.Value), wideCell)
	}
	return []string{l.Partition.String(), strconv.FormatInt(l.Record.Offset, 10), value, clip(l.Reason, wideReason)}
}

type jsonHeader struct {
	Key   string `json:"key"`
	Value []byte `json:"value_base64"`
}

type jsonLetter struct {
	record.Partition
	Offset      int64        `json:"offset"`
	Incarnation int32        `json:"incarnation"`
	Timestamp   *string      `json:"timestamp"`
	Headers     []jsonHeader `json:"headers"`
	Reason      string       `json:"reason"`
	Key         []byte       `json:"key_base64"`
	Value       []byte       `json:"value_base64"`
}

func letterAsJSON(l record.DeadLetter) jsonLetter {
	r := l.Record
	letter := jsonLetter{
		Partition: l.Partition, Offset: r.Offset, Incarnation: l.Incarnation,
		Headers: []jsonHeader{}, Reason: l.Reason, Key: r.Key, Value: r.Value,
	}
	if r.Timestamp != record.NoTimestamp {
		letter.Timestamp = new(time.UnixMilli(r.Timestamp).UTC().Format(time.RFC3339Nano))
	}
	for _, h := range r.Headers {
		letter.Headers = append(letter.Headers, jsonHeader(h))
	}
	return letter
}

func (a *app) topics() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topics [FILE]",
		Short: "List topics, with their partitions and replication",
		Example: `  landfall topics -b localhost:9092
  landfall topics -F client.properties`,
		Args: oneFile,
	}
	settings := a.settingsFor(cmd, config.NeedCluster, "topics", "pattern", "start", "end", "group", "to", "strategy", "partition-by", "name")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, err := settings.pipeline(args)
		if err != nil {
			return err
		}
		topics, err := ops.Topics(cmd.Context(), p)
		if err != nil {
			return err
		}
		t := table{{"topic", "partitions", "replication"}}
		for _, topic := range topics {
			if a.json {
				a.printJSON(map[string]any{"topic": topic.Name, "partitions": topic.Partitions, "replication": topic.Replication})
			}
			t = append(t, []string{topic.Name, fmt.Sprint(topic.Partitions), fmt.Sprint(topic.Replication)})
		}
		if !a.json {
			a.printTable(t)
		}
		return nil
	}
	return cmd
}
