package rig

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Postgres is a PostgreSQL server with logical decoding. It trusts the user postgres.
type Postgres struct{ Port, bin string }

// OwnPostgres starts a server for this test alone.
func OwnPostgres(t testing.TB) *Postgres {
	t.Helper()
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(installed) == 0 {
		t.Fatal("Debian's PostgreSQL is missing (has integration/install been run?)")
	}
	p := &Postgres{Port: freePort(t), bin: filepath.Dir(installed[len(installed)-1])}
	// The server may run as another user, who cannot reach the test's own folder.
	dir, err := os.MkdirTemp("", "landfall-postgres-")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	data := filepath.Join(dir, "data")
	command := func(name string, args ...string) *exec.Cmd {
		cmd := Command(filepath.Join(p.bin, name), append([]string{"-D", data}, args...)...)
		cmd.Dir = dir
		check(t, leaveRoot(cmd, dir))
		return cmd
	}
	check(t, finish(command("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")))

	server, err := start(command("postgres", "-h", "127.0.0.1", "-p", p.Port, "-k", "", "-c", "wal_level=logical", "-c", "fsync=off"))
	check(t, err)
	t.Cleanup(func() {
		server.Signal(syscall.SIGQUIT)
		<-server.done
	})
	awaitLog(t, server, "ready to accept connections")
	return p
}

// SQL runs statements through psql, and returns the rows that they give, a line each.
func (p *Postgres) SQL(t testing.TB, statements string) []string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := Command(filepath.Join(p.bin, "psql"), "-h", "127.0.0.1", "-p", p.Port, "-U", "postgres", "-qAtX", "-v", "ON_ERROR_STOP=1")
	cmd.Stdin, cmd.Stderr = strings.NewReader(statements), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("psql: %v\n%s", err, &stderr)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}

func freePort(t testing.TB) string {
	t.Helper()
	addrs, err := freeAddrs(map[string]string{"": ""})
	check(t, err)
	_, port, _ := net.SplitHostPort(addrs[""])
	return port
}

// awaitLog waits until a server has logged text.
func awaitLog(t testing.TB, server *Process, text string) {
	t.Helper()
	log := func() string { return server.Stdout() + server.Stderr() }
	Eventually(t, "a server logs "+text, func() bool { return server.Exited() || strings.Contains(log(), text) })
	if server.Exited() {
		t.Fatalf("%s ended:\n%s", server.cmd, log())
	}
}
