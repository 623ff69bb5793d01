//go:build !linux

package rig

import "os/exec"

// dieWithParent does nothing: only Linux can promise this.
func dieWithParent(*exec.Cmd) {}

func leaveRoot(*exec.Cmd, string) error { return nil }
