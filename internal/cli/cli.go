// Package cli is the command line: a thin face on package ops.
//
// Results go to standard output, and logs and progress to standard error. Text that
// comes from records, brokers or files is escaped, so that it cannot steer a terminal.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/pprof"
	"syscall"

	"github.com/spf13/cobra"

	"landfall/internal/ballast"
	"landfall/internal/config"
	"landfall/internal/fault"
	"landfall/internal/option"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// app is one run of the command line.
type app struct {
	catalog config.Catalog
	out     *bufio.Writer // keeps its first error, which Main reports

	json, verbose, quiet bool
	cpuProfile           string
	logFormat            logFormat
	// running is set once cobra has accepted the command line. Errors until then are usage.
	running bool
}

// Main runs the process's command line and returns its exit status.
func Main(catalog config.Catalog) int {
	signal.Ignore(syscall.SIGPIPE) // a closed pipe must not kill a run between commits
	defer pprof.StopCPUProfile()
	ballast.Drop()

	a := &app{catalog: catalog, out: bufio.NewWriterSize(os.Stdout, 64<<10)}
	cmd, err := a.root().ExecuteC()
	if err != nil && !a.running {
		err = fault.WithHint(fault.Usage("%w", err), "See %s --help.", cmd.CommandPath())
	}
	if unwritten := a.out.Flush(); !errors.Is(unwritten, syscall.EPIPE) {
		err = errors.Join(err, unwritten)
	}
	a.reportFailure(err)
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, fault.ErrUsage):
		return exitUsage
	default:
		return exitFailed
	}
}

// untilSignal returns a context that the first SIGINT or SIGTERM ends, for a command
// that has something to commit. The second ends the process, which is as safe as any
// crash. Neither handler is removed: the process ends with the command.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel(errors.New("stopped by a signal"))
		<-signals
		fmt.Fprintln(os.Stderr, "landfall: stopped at once by a second signal; the next run resumes from the last commit")
		os.Exit(exitFailed)
	}()
	return ctx
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "landfall",
		Short: "Load Kafka topics into tables and files, exactly once",
		Example: `  landfall demo
  landfall load -b localhost:9092 -t orders --to ./lake/orders
  landfall stream orders.yaml`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.begin() },
	}
	root.SetFlagErrorFunc(suggestFlag)
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print results as JSON, one object a line")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "also log each commit")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "log only warnings, and show no progress")
	flags.TextVar(&a.logFormat, "log-format", logFormat("text"), "write logs as `FORMAT`: text, or json with one object a line")
	flags.StringVar(&a.cpuProfile, "cpuprofile", "", "write a CPU profile to `FILE`")
	flags.Lookup("cpuprofile").Hidden = true

	cobra.EnableCommandSorting = false
	root.AddCommand(a.demo(), a.load(), a.stream(), a.serve(), a.pause(), a.resume(), a.check(), a.topics(), a.preview(), a.show(), a.dead(), a.status(), a.audit(), a.reset(), a.rollback(), a.rebuild(), a.compact(), a.register(), a.schema())
	return root
}

func (a *app) begin() error {
	a.running = true
	if a.cpuProfile == "" {
		return nil
	}
	f, err := os.Create(a.cpuProfile)
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(f)
}

// release is set by release/build.
var release string

func version() string {
	if release != "" {
		return release
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return info.Main.Version
}

// printError prints each error that err joins, and each hint once.
func printError(w io.Writer, err error) {
	hinted := map[string]bool{"": true}
	for _, one := range option.Split(err) {
		fmt.Fprintln(w, "landfall:", indented(one.Error(), "  "))
		if hint := fault.Hint(one); !hinted[hint] {
			hinted[hint] = true
			fmt.Fprintln(w, " ", indented(hint, "  "))
		}
	}
}
