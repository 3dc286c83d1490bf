package kube

import (
	"net/http"
	"sync"
	"time"
)

// Now is the time by the API server's clock, in which the times of objects are. It goes by this machine's until an answer shows that to be wrong.
func (c *Client) Now() time.Time {
	if c.clock == nil {
		return time.Now()
	}
	return c.clock.now()
}

// serverClock runs with the monotonic clock, so that setting this machine's does not move it.
type serverClock struct {
	began time.Time
	mu    sync.Mutex
	// origin is what the server's clock showed at began.
	origin time.Time
}

func newServerClock() *serverClock {
	now := time.Now()
	return &serverClock{began: now, origin: now.Round(0)}
}

func (c *serverClock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.origin.Add(time.Since(c.began))
}

// note moves the clock no further than an answer proves: its Date is the second in which it was written,
// at some moment between the two times since began. Many answers narrow that to a fraction of a second.
func (c *serverClock) note(date time.Time, asked, answered time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if earliest := date.Add(-answered); c.origin.Before(earliest) {
		c.origin = earliest
	} else if latest := date.Add(time.Second - asked); c.origin.After(latest) {
		c.origin = latest
	}
}

// dateWatch passes each answer's Date to a clock.
type dateWatch struct {
	next  http.RoundTripper
	clock *serverClock
}

func (d dateWatch) RoundTrip(request *http.Request) (*http.Response, error) {
	asked := time.Since(d.clock.began)
	response, err := d.next.RoundTrip(request)
	// A refusal may be a proxy's.
	if err == nil && response.StatusCode == http.StatusOK {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			d.clock.note(date, asked, time.Since(d.clock.began))
		}
	}
	return response, err
}

func (d dateWatch) WrappedRoundTripper() http.RoundTripper { return d.next }
