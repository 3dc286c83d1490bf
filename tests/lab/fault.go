package lab

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
)

// Match chooses the requests that a fault applies to.
type Match func(*http.Request) bool

// Binds matches the binding of a pod.
func Binds(pod string) Match { return writesTo("/pods/" + pod + "/binding") }

// StatusWrites matches writes to a pod's status.
func StatusWrites(pod string) Match { return writesTo("/pods/" + pod + "/status") }

// AnyBind matches the binding of every pod.
func AnyBind() Match { return writesTo("/binding") }

// Watches matches watches of a resource such as "pods".
func Watches(resource string) Match { return reads(resource, true) }

// Lists matches lists of a resource such as "pods".
func Lists(resource string) Match { return reads(resource, false) }

func writesTo(suffix string) Match {
	return func(r *http.Request) bool { return r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, suffix) }
}

func reads(resource string, watch bool) Match {
	return func(r *http.Request) bool {
		return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/"+resource) && isWatch(r) == watch
	}
}

// Fault is one way in which a proxy misbehaves, until it is lifted.
type Fault struct {
	match Match
	// intercept is nil for a fault that stalls replies.
	intercept func(*Fault, http.ResponseWriter, *http.Request)
	hits      atomic.Int64

	once sync.Once
	// lifted is set before over is closed.
	over   chan struct{}
	lifted bool
}

func newFault(match Match, intercept func(*Fault, http.ResponseWriter, *http.Request)) *Fault {
	return &Fault{match: match, intercept: intercept, over: make(chan struct{})}
}

// Hits counts the requests that met the fault.
func (f *Fault) Hits() int { return int(f.hits.Load()) }

// Lift ends the fault and lets go of what it held.
func (f *Fault) Lift() { f.end(true) }

func (f *Fault) abandon() { f.end(false) }

func (f *Fault) end(lifted bool) {
	f.once.Do(func() {
		f.lifted = lifted
		close(f.over)
	})
}

func (f *Fault) active() bool {
	select {
	case <-f.over:
		return false
	default:
		return true
	}
}

// wait blocks until the fault ends, and reports whether what it held may go on.
func (f *Fault) wait() bool {
	<-f.over
	return f.lifted
}
