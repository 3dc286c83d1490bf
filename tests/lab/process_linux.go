package lab

import "syscall"

// childAttributes ends a child with its parent, however that ends. Its own process group
// spares it Ctrl-C, so the parent can stop things in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
