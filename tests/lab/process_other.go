//go:build !linux

package lab

import "syscall"

// childAttributes leaves a child in its parent's process group: without a parent-death signal,
// that is what lets Ctrl-C and a closed terminal reach it.
func childAttributes() *syscall.SysProcAttr { return nil }
