package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const stopTimeout = 30 * time.Second

var errExited = errors.New("exited")

// Process is a program that can be stopped and started again with the same arguments.
// Its output is appended to one log. It is driven from one goroutine.
type Process struct {
	// Name is also the name of its log.
	Name string
	// Env holds further settings, as NAME=VALUE.
	Env     []string
	dir     string
	command []string
	current *run
}

type run struct {
	process *os.Process
	// err is set before done is closed.
	done  chan struct{}
	err   error
	ended bool
}

// NewProcess describes a program that will run in dir. It starts nothing.
func NewProcess(dir, name, path string, args ...string) *Process {
	return &Process{Name: name, dir: dir, command: append([]string{path}, args...)}
}

// Start starts the program.
func (p *Process) Start() error {
	if p.running() {
		return fmt.Errorf("%s is already running", p.Name)
	}
	log, err := os.OpenFile(p.logPath(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.command[0], p.command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = p.dir, log, log, childAttributes()
	// The caller's own settings could point the product at something outside the lab, or change how it collects garbage.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return slices.ContainsFunc([]string{"TIDEMARK_", "OTEL_", "ETCD_", "GOGC=", "GOMEMLIMIT="}, func(prefix string) bool { return strings.HasPrefix(setting, prefix) })
	})
	cmd.Env = append(append(cmd.Env, "GORACE=atexit_sleep_ms=0", "XDG_STATE_HOME="+p.dir), p.Env...)

	r, started := &run{done: make(chan struct{})}, make(chan error)
	go func() {
		// Linux ends the child with the thread that started it, so that thread must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			r.err = cmd.Wait()
			close(r.done)
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	r.process, p.current = cmd.Process, r
	return nil
}

// Stop asks the program to end and waits. It is an error if the program does not exit cleanly.
func (p *Process) Stop() error {
	if !p.running() {
		return p.Crashed()
	}
	p.current.ended = true
	p.signal(syscall.SIGTERM)
	p.Resume()
	select {
	case <-p.current.done:
		if p.current.err != nil {
			return fmt.Errorf("stopping %s: %w", p.Name, p.current.err)
		}
		return nil
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("%s did not stop within %s", p.Name, stopTimeout)
	}
}

// Kill ends the program as a crash would, and waits.
func (p *Process) Kill() {
	if p.running() {
		p.current.ended = true
		p.signal(syscall.SIGKILL)
		<-p.current.done
	}
}

// Pause freezes the program. Its connections stay open.
func (p *Process) Pause() { p.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.signal(syscall.SIGCONT) }

// Crashed returns an error, with the end of the log, if the program ended without being told to.
func (p *Process) Crashed() error {
	if p.current == nil || p.current.ended || p.running() {
		return nil
	}
	return fmt.Errorf("%s %w by itself: %w\n%s", p.Name, errExited, errors.Join(p.current.err, os.ErrProcessDone), p.Tail(20))
}

// Log returns all that the program has printed, over all its runs.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath()) // a program that never ran has printed nothing
	return string(text)
}

// Tail returns the last lines of the log.
func (p *Process) Tail(count int) string {
	lines := slices.Collect(strings.Lines(p.Log()))
	return strings.Join(lines[max(0, len(lines)-count):], "")
}

// await waits for check to pass, and gives up at once if the program crashes.
func (p *Process) await(ctx context.Context, check func() error) error {
	return Until(ctx, func() error {
		if err := p.Crashed(); err != nil {
			return err
		}
		return check()
	})
}

func (p *Process) logPath() string { return filepath.Join(p.dir, p.Name+".log") }

func (p *Process) running() bool {
	if p.current == nil {
		return false
	}
	select {
	case <-p.current.done:
		return false
	default:
		return true
	}
}

func (p *Process) signal(signal syscall.Signal) {
	if p.current != nil {
		_ = p.current.process.Signal(signal) // fails only if the program has ended
	}
}

// output runs a short-lived command and returns what it printed.
func output(ctx context.Context, dir, name string, args ...string) (string, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = dir, &complaints, childAttributes(), time.Second
	text, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w %s", name, args[0], err, bytes.TrimSpace(complaints.Bytes()))
	}
	return strings.TrimSpace(string(text)), err
}

// PID returns the id of the running process.
func (p *Process) PID() int { return p.current.process.Pid }
