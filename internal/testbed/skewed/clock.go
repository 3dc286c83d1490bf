// Package skewed is a wall clock that the lab can set wrong. The product does not import it: the lab
// builds a copy of the services in which it replaces the clock of package time.
package skewed

import (
	"os"
	"sync/atomic"
	"time"
	"unsafe"
)

// FileVariable names the environment variable with the path of a file. That holds the offset, such as "-20s".
const FileVariable = "LAB_CLOCK"

const pollInterval = 100 * time.Millisecond

var offsetSeconds atomic.Int64

func init() {
	if path := os.Getenv(FileVariable); path != "" {
		follow(path)
		go func() {
			for range time.Tick(pollInterval) {
				follow(path)
			}
		}()
	}
}

// follow leaves the clock as it is if the file is missing or half written.
func follow(path string) {
	text, _ := os.ReadFile(path)
	if offset, err := time.ParseDuration(string(text)); err == nil {
		offsetSeconds.Store(int64(offset / time.Second))
	}
}

// Now moves the wall reading alone, as setting a machine's clock does. Time.Add would move the
// monotonic reading too, and with it every timeout.
func Now() time.Time {
	// The first word of a Time that has a monotonic reading holds seconds above 30 bits of nanoseconds.
	const secondsShift = 30
	now := time.Now()
	*(*int64)(unsafe.Pointer(&now)) += offsetSeconds.Load() << secondsShift
	return now
}

// Since is time.Since by this clock.
func Since(t time.Time) time.Duration { return Now().Sub(t) }

// Until is time.Until by this clock.
func Until(t time.Time) time.Duration { return t.Sub(Now()) }
