package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
)

// callLimit is longer than patience, as a call may have to start Spark.
const callLimit = 3 * patience

// Args are the keyword arguments of a Python function.
type Args map[string]any

// A script is a Python process that answers calls one at a time, as serve.py
// describes. It stays up because its imports cost more than most calls.
type script struct {
	file string

	mu       sync.Mutex
	requests *json.Encoder
	replies  *json.Decoder
	log      output
	kill     func()
}

func (s *script) call(function string, args Args, result any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requests == nil {
		if err := s.start(); err != nil {
			return fmt.Errorf("start %s (has integration/install been run?): %w", s.file, err)
		}
	}
	defer time.AfterFunc(callLimit, s.kill).Stop()
	reply := struct {
		Result any
		Error  string
	}{Result: result}
	if err := errors.Join(s.requests.Encode([]any{function, args}), s.replies.Decode(&reply)); err != nil {
		s.requests = nil // so that one crash does not fail every later test
		return fmt.Errorf("%s: %w\n%s", s.file, err, s.log.String())
	}
	if reply.Error != "" {
		return fmt.Errorf("%s: %s", function, reply.Error)
	}
	return nil
}

func (s *script) start() error {
	cmd := Python("integration/rig/"+s.file, tool(""))
	cmd.Dir, cmd.Stderr = shared.dir, &s.log
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	atExit(func() {
		stdin.Close()
		_ = cmd.Wait() // every call has already reported its own failure
	})
	s.kill = func() {
		fmt.Fprintln(&s.log, "killed, as it gave no answer in", callLimit)
		_ = cmd.Process.Kill()
		stdout.Close() // its children may hold the pipe open
	}
	s.requests, s.replies = json.NewEncoder(stdin), json.NewDecoder(stdout)
	s.replies.UseNumber()
	return nil
}
