//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"landfall/internal/record"
)

// process is the landfall command, which TestMain puts on the path.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func command(t *testing.T, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), "landfall", args...)}
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	return p
}

func (p *process) start(t *testing.T) *process {
	t.Helper()
	must(t, p.Start())
	return p
}

func (p *process) exits(t *testing.T, status int) *process {
	t.Helper()
	if _ = p.Wait(); p.ProcessState.ExitCode() != status {
		t.Fatalf("%v, want status %d\n%s", p.ProcessState, status, &p.stderr)
	}
	return p
}

func (p *process) counts(t *testing.T) (counts record.Counts) {
	t.Helper()
	must(t, json.Unmarshal(p.stdout.Bytes(), &counts))
	return counts
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const records = 10

// filledCluster returns a cluster whose topic has a batch for each record, and the flags that load it.
func filledCluster(t *testing.T) (*kfake.Cluster, []string) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))
	must(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0))
	must(t, err)
	defer client.Close()
	for range records {
		must(t, client.ProduceSync(t.Context(), kgo.StringRecord(`{"a":1}`)).FirstErr())
	}
	return cluster, []string{"-b", cluster.ListenAddrs()[0], "-t", "t", "--to", filepath.Join(t.TempDir(), "lake"), "--json"}
}

// hang leaves the first request that matches unanswered, and closes the channel when it comes.
func hang(t *testing.T, cluster *kfake.Cluster, matches func(kmsg.Request) bool) <-chan struct{} {
	reached, spent := make(chan struct{}), false
	cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		if !spent && matches(request) {
			spent = true
			close(reached)
			cluster.SleepControl(func() { <-t.Context().Done() })
		}
		return nil, nil, false
	})
	return reached
}

func fetchFrom(offset int64) func(kmsg.Request) bool {
	return func(request kmsg.Request) bool {
		fetch, ok := request.(*kmsg.FetchRequest)
		return ok && len(fetch.Topics) > 0 && fetch.Topics[0].Partitions[0].FetchOffset >= offset
	}
}

// slowFlags make each fetch bring one record, and leave the commit to the signal.
var slowFlags = []string{"-X", "max.partition.fetch.bytes=1", "-X", "fetch.max.bytes=1", "--set", "flush.interval=1h"}

func TestASignalCommitsWhatIsHeld(t *testing.T) {
	for name, status := range map[string]int{"load": 1, "stream": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster, flags := filledCluster(t)
			reached := hang(t, cluster, fetchFrom(records-1))
			p := command(t, slices.Concat([]string{name}, flags, slowFlags)...).start(t)
			<-reached
			must(t, p.Process.Signal(syscall.SIGTERM))
			held := p.exits(t, status).counts(t).Loaded
			rest := command(t, append([]string{"load"}, flags...)...).start(t).exits(t, 0).counts(t).Loaded
			if held == 0 || rest == 0 || held+rest != records {
				t.Errorf("loaded %d, then %d, of %d", held, rest, records)
			}
		})
	}
}

func TestASecondSignalExitsAtOnce(t *testing.T) {
	t.Parallel()
	cluster, flags := filledCluster(t)
	running := make(chan struct{})
	leaving := hang(t, cluster, func(request kmsg.Request) bool {
		if fetchFrom(0)(request) {
			select {
			case running <- struct{}{}:
			default:
			}
		}
		return request.Key() == kmsg.LeaveGroup.Int16()
	})
	p := command(t, append([]string{"stream"}, flags...)...).start(t)
	<-running
	must(t, p.Process.Signal(syscall.SIGTERM))
	<-leaving
	must(t, p.Process.Signal(syscall.SIGINT))
	if stderr := p.exits(t, 1).stderr.String(); !strings.Contains(stderr, "second signal") {
		t.Errorf("standard error is %q", stderr)
	}
}

func TestOutputThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	lake := t.TempDir()
	command(t, "demo", "--records", "2000", "--to", lake).start(t).exits(t, 0)

	r, w, err := os.Pipe()
	must(t, err)
	must(t, r.Close())
	defer w.Close()
	p := command(t, "show", "--to", lake, "--json")
	p.Stdout = w
	if stderr := p.start(t).exits(t, 0).stderr.String(); stderr != "" {
		t.Errorf("a closed pipe gave %q", stderr)
	}

	// Any other failure means that rows are missing from the output.
	readOnly, err := os.Open(os.DevNull)
	must(t, err)
	defer readOnly.Close()
	p = command(t, "show", "--to", lake, "--json")
	p.Stdout = readOnly
	p.start(t).exits(t, 1)
}
