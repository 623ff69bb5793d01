package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"landfall/internal/config"
	"landfall/internal/engine"
	"landfall/internal/fault"
	"landfall/internal/ops"
)

func (a *app) reset() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset [FILE] --position P",
		Short: "Move the ledger, and no rows: after a recreated topic, a failover or accepted loss",
		Example: `  landfall reset orders.yaml --position earliest
  landfall reset orders.yaml --position '{"orders":{"3":5000}}' --yes`,
		Args: oneFile,
	}
	position := cmd.Flags().String("position", "", "where to read next, `P`: earliest, latest, group, a time, or offsets as JSON")
	yes := cmd.Flags().Bool("yes", false, "make the move; without it, only print the plan")
	settings := a.settingsFor(cmd, config.NeedAll, "start", "end", "strategy", "partition-by").withTopic(cmd, pickTopic)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *position == "" {
			return fault.WithHint(fault.Usage("reset needs --position"), `Give earliest, latest, group, a time, or offsets such as '{"orders":{"0":23}}'.`)
		}
		p, err := settings.pipeline(args,
			config.Override{Flag: "--position", Path: "source.start", Value: *position},
			config.Override{Flag: "--position", Path: "source.end"})
		if err == nil {
			p, err = settings.table(cmd.Context(), p, args)
		}
		if err != nil {
			return err
		}
		var plan *engine.Reset
		err = ops.Reset(cmd.Context(), p, a.logger(os.Stderr), func(planned *engine.Reset) bool {
			if plan = planned; !a.json {
				for line := range strings.Lines(plan.String()) {
					a.say("%s", strings.TrimRight(line, "\n"))
				}
			}
			return *yes
		})
		switch {
		case err != nil:
		case a.json:
			a.printJSON(struct {
				Applied bool `json:"applied"`
				*engine.Reset
			}{*yes, plan})
		case *yes:
			a.say("The ledger has moved.")
		default:
			a.say("Nothing was changed. To do this, run the command again with --yes.")
		}
		return err
	}
	return cmd
}
