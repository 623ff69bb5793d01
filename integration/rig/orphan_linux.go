package rig

import (
	"os"
	"os/exec"
	"syscall"
)

// dieWithParent covers the exits that run no clean-up, such as a test's time-out.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// leaveRoot makes cmd run as nobody if it would run as root, and gives that user dir.
func leaveRoot(cmd *exec.Cmd, dir string) error {
	const nobody = 65534
	if os.Getuid() != 0 {
		return nil
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return os.Chown(dir, nobody, nobody)
}
