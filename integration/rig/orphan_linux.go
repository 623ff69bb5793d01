package rig

import (
	"os/exec"
	"syscall"
)

// dieWithParent covers the exits that run no clean-up, such as a test's time-out.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
