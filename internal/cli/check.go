package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"landfall/internal/config"
	"landfall/internal/fault"
	"landfall/internal/ops"
)

func (a *app) check() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Validate a pipeline, then try each connection and permission",
		Example: `  landfall check orders.yaml
  landfall check orders.yaml --offline`,
		Args: oneFile,
	}
	settings := a.settingsFor(cmd, config.NeedAll)
	offline := cmd.Flags().Bool("offline", false, "only validate the settings")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, err := settings.pipeline(args)
		if err != nil {
			return err
		}
		var failures []error
		err = ops.Check(cmd.Context(), p, *offline, func(step ops.Step) {
			a.printStep(step)
			if step.Err != nil {
				// The settings are valid, so this is a failure even where a load would call it usage.
				failure := fmt.Errorf("%s: %s", step.Name, step.Err.Error())
				failures = append(failures, fault.WithHint(failure, "%s", fault.Hint(step.Err)))
			}
		})
		return errors.Join(err, errors.Join(failures...))
	}
	return cmd
}

func (a *app) printStep(step ops.Step) {
	defer a.out.Flush() // the next step may take a while
	switch {
	case a.json:
		line := struct {
			Step   string `json:"step"`
			OK     bool   `json:"ok"`
			Detail string `json:"detail,omitempty"`
			Error  string `json:"error,omitempty"`
			Hint   string `json:"hint,omitempty"`
		}{Step: step.Name, OK: step.Err == nil, Detail: step.Detail, Hint: fault.Hint(step.Err)}
		if step.Err != nil {
			line.Error = step.Err.Error()
		}
		a.printJSON(line)
	case step.Err != nil:
		a.say("FAILED  %s", step.Name)
	default:
		a.say("ok      %-12s %s", step.Name, step.Detail)
	}
}
