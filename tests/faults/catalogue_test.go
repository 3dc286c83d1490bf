package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

const (
	// briefOutage bounds most faults, and longestOutage those that go on until they have cost a Lease.
	briefOutage, longestOutage = 3 * time.Second, 20 * time.Second
	slowestLink                = time.Second
	// mostSkew is how far a service's clock may be from the machine's, so two differ by up to twice that.
	mostSkew = 30 * time.Second
)

// errMissed is the result of a fault that no traffic met. It is not counted.
var errMissed = errors.New("nothing met the fault")

// fault breaks its target, and returns once it has mended it. Faults of one target never overlap.
type fault struct {
	name, target string
	inject       func(ctx context.Context, b blow) error
}

// blow is the circumstances of one fault.
type blow struct {
	*rand.Rand
	// roles are those at the start of the wave.
	roles map[string]roles
	// long is true if a fault that can cost a leader its Lease lasts until it has.
	long bool
}

// upTo is between a quarter of the longest and all of it.
func (b blow) upTo(longest time.Duration) time.Duration {
	return longest/4 + time.Duration(b.Int64N(int64(longest*3/4)))
}

// outlast waits out a fault on the leader of a service.
func (b blow) outlast(ctx context.Context, name string) {
	if b.long {
		bounded, cancel := context.WithTimeout(ctx, longestOutage-briefOutage)
		defer cancel()
		for bounded.Err() == nil && !b.roles[name].standby.holdsLease(bounded) {
			pause(bounded, 3*tick)
		}
	}
	pause(ctx, b.upTo(briefOutage))
}

// victim is mostly the leader.
func (b blow) victim(name string) *replica {
	if b.IntN(5) == 0 {
		return b.roles[name].standby
	}
	return b.roles[name].leader
}

// catalogue lists the faults that apply to the deployment.
func (d *deployment) catalogue() (faults []fault) {
	for _, name := range serviceNames {
		faults = append(faults, processFaults(name)...)
		faults = append(append(faults, linkFaults(name, theAPIServer)...), linkFaults(name, theBus)...)
		// The other two hardly call Redis.
		if d.sentinel == nil && (name == core || name == accountant || name == signaler) {
			faults = append(faults, linkFaults(name, theStore)...)
		}
		if isLong() {
			faults = append(faults, clockFault(name), clockFault(name))
		}
	}
	return append(append(faults, d.storeFaults()...), d.apiFaults()...)
}

func processFaults(name string) []fault {
	kill := func(ctx context.Context, b blow, r *replica) error {
		err := r.crash(ctx)
		pause(ctx, b.upTo(2*time.Second))
		return errors.Join(err, r.restart(ctx))
	}
	return []fault{
		{"kill the leading " + name, name, func(ctx context.Context, b blow) error { return kill(ctx, b, b.roles[name].leader) }},
		// A long one wakes a leader that has been replaced.
		{"freeze the leading " + name, name, func(ctx context.Context, b blow) error {
			b.roles[name].leader.Pause()
			defer b.roles[name].leader.Resume()
			b.outlast(ctx, name)
			return nil
		}},
		{"stop the leading " + name, name, func(ctx context.Context, b blow) error {
			return b.roles[name].leader.replace(ctx, b.roles[name].leader.old)
		}},
		{"kill or freeze the standby " + name, name, func(ctx context.Context, b blow) error {
			standby := b.roles[name].standby
			if b.IntN(2) == 0 {
				return kill(ctx, b, standby)
			}
			standby.Pause()
			defer standby.Resume()
			pause(ctx, b.upTo(briefOutage))
			return nil
		}},
	}
}

func linkFaults(name string, to peer) []fault {
	on := func(what string, costsLease bool, harm func(blow, *lab.Link)) fault {
		return fault{what, name + string(to), func(ctx context.Context, b blow) error {
			victim := b.victim(name)
			link := victim.links[to]
			hits := link.Hits()
			harm(b, link)
			if costsLease && to != theStore && victim == b.roles[name].leader {
				b.outlast(ctx, name)
			} else {
				pause(ctx, b.upTo(briefOutage))
			}
			if link.Mend(); link.Hits() == hits {
				return errMissed
			}
			return nil
		}}
	}
	cut := func(directions lab.Direction) func(blow, *lab.Link) {
		return func(_ blow, link *lab.Link) { link.Cut(directions) }
	}
	return []fault{
		on("partition the "+name+" and "+string(to), true, cut(lab.BothWays)),
		on("cut the way from the "+name+" to "+string(to), true, cut(lab.Outbound)),
		on("cut the way from "+string(to)+" to the "+name, true, cut(lab.Inbound)),
		on("slow the link of the "+name+" to "+string(to), false, func(b blow, link *lab.Link) { link.Slow(b.upTo(slowestLink)) }),
	}
}

// clockFault is never mended, so the promises must be kept with the clocks wrong.
func clockFault(name string) fault {
	return fault{"step the clock of the " + name, name + " clock", func(_ context.Context, b blow) error {
		offset := b.upTo(mostSkew)
		// What the culler's clock is ahead of the hub's passes for idle time, and notebooks here have only seconds of that.
		if name == culler || b.IntN(2) == 0 {
			offset = -offset
		}
		victim := b.victim(name)
		return victim.clock.Set(offset)
	}}
}

func (d *deployment) storeFaults() []fault {
	loseServer := func(ctx context.Context, b blow) error {
		server := d.nats[b.IntN(len(d.nats))]
		server.Kill()
		pause(ctx, b.upTo(time.Duration(len(d.nats))*briefOutage))
		return server.Serve(ctx)
	}
	if d.sentinel != nil {
		return []fault{
			{"lose one of three NATS servers", "nats", loseServer},
			{"lose one of three NATS servers", "nats", loseServer},
			{"fail Redis over", "redis", func(ctx context.Context, _ blow) error { return d.sentinel.FailOver(ctx) }},
		}
	}
	return []fault{
		{"restart NATS", "nats", loseServer},
		{"wipe NATS", "nats", func(ctx context.Context, _ blow) error { return d.nats[0].Wipe(ctx) }},
		{"hang Redis", "redis", func(ctx context.Context, b blow) error {
			d.redis.Pause()
			defer d.redis.Resume()
			pause(ctx, b.upTo(2*briefOutage))
			return nil
		}},
		{"wipe Redis", "redis", func(ctx context.Context, _ blow) error { return d.wipeRedis(ctx) }},
	}
}

func (d *deployment) apiFaults() []fault {
	atProxy := func(name string, long time.Duration, begin func() *lab.Fault) fault {
		return fault{name, "api", func(ctx context.Context, b blow) error {
			injected := begin()
			defer injected.Lift()
			// Another fault may have stopped the requests for now.
			for end := time.Now().Add(longestOutage); injected.Hits() == 0; pause(ctx, tick) {
				if time.Now().After(end) {
					return errMissed
				}
			}
			pause(ctx, b.upTo(map[bool]time.Duration{true: long, false: briefOutage}[b.long]))
			return nil
		}}
	}
	return []fault{
		{"restart the API server", "api", func(ctx context.Context, _ blow) error {
			d.APIServer.Kill()
			return d.StartAPIServer(ctx)
		}},
		atProxy("expire the watches", briefOutage, d.proxy.ExpireWatches),
		// The longer of these cost every service its Lease.
		atProxy("answer 429", longestOutage, func() *lab.Fault {
			return d.proxy.Fail(func(*http.Request) bool { return true }, http.StatusTooManyRequests)
		}),
		atProxy("lose the replies to binds", briefOutage, func() *lab.Fault {
			return d.proxy.DropReply(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/binding") })
		}),
	}
}
