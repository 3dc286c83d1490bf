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

// fault breaks its target, and returns once it has mended it. Faults of one target never overlap.
type fault struct {
	name, target string
	inject       func(ctx context.Context, random *rand.Rand) error
}

// upTo waits between a quarter of the longest and all of it.
func upTo(ctx context.Context, random *rand.Rand, longest time.Duration) {
	pause(ctx, longest/4+time.Duration(random.Int64N(int64(longest*3/4))))
}

func freeze(ctx context.Context, random *rand.Rand, process *lab.Process, longest time.Duration) error {
	process.Pause()
	defer process.Resume()
	upTo(ctx, random, longest)
	return nil
}

// catalogue lists the faults that apply to the deployment.
func (d *deployment) catalogue() (faults []fault) {
	for _, name := range serviceNames {
		faults = append(faults, d.serviceFaults(name)...)
	}
	// There are five services, so the faults of the rest would otherwise be rare.
	for range 2 {
		faults = append(append(faults, d.storeFaults()...), d.apiFaults()...)
	}
	return faults
}

func (d *deployment) serviceFaults(name string) []fault {
	on := func(verb string, leads bool, act func(context.Context, *rand.Rand, *lab.Process) error) fault {
		role := map[bool]string{true: " the leading ", false: " the standby "}[leads]
		return fault{verb + role + name, name, func(ctx context.Context, random *rand.Rand) error {
			var chosen, standby *lab.Service
			// Another fault may have both out of work for a while, and a restart would hide a crash.
			err := poll(ctx, func() (err error) {
				chosen, standby, err = d.roles(ctx, name)
				return err
			})
			if err := errors.Join(err, chosen.Crashed(), standby.Crashed()); err != nil {
				return err
			}
			if !leads {
				chosen = standby
			}
			return act(ctx, random, chosen.Process)
		}}
	}
	kill := func(ctx context.Context, random *rand.Rand, process *lab.Process) error {
		process.Kill()
		upTo(ctx, random, 2*time.Second)
		return process.Start()
	}
	// About half of these outlast the Lease, and wake a leader that has been replaced.
	freezeLong := func(ctx context.Context, random *rand.Rand, process *lab.Process) error {
		return freeze(ctx, random, process, 16*time.Second)
	}
	return []fault{
		on("kill", true, kill), on("freeze", true, freezeLong),
		on("stop", true, func(_ context.Context, _ *rand.Rand, process *lab.Process) error {
			return errors.Join(process.Stop(), process.Start())
		}),
		on("kill or freeze", false, func(ctx context.Context, random *rand.Rand, process *lab.Process) error {
			if random.IntN(2) == 0 {
				return kill(ctx, random, process)
			}
			return freeze(ctx, random, process, 3*time.Second)
		}),
	}
}

func (d *deployment) storeFaults() []fault {
	loseServer := func(ctx context.Context, random *rand.Rand) error {
		server := d.nats[random.IntN(len(d.nats))]
		server.Kill()
		upTo(ctx, random, time.Duration(len(d.nats))*3*time.Second)
		return server.Serve(ctx)
	}
	if d.sentinel != nil {
		return []fault{
			{"lose one of three NATS servers", "nats", loseServer},
			{"lose one of three NATS servers", "nats", loseServer},
			{"fail Redis over", "redis", func(ctx context.Context, _ *rand.Rand) error { return d.sentinel.FailOver(ctx) }},
		}
	}
	return []fault{
		{"restart NATS", "nats", loseServer},
		{"wipe NATS", "nats", func(ctx context.Context, _ *rand.Rand) error { return d.nats[0].Wipe(ctx) }},
		{"hang Redis", "redis", func(ctx context.Context, random *rand.Rand) error {
			return freeze(ctx, random, d.redis.Process, 6*time.Second)
		}},
		{"wipe Redis", "redis", func(ctx context.Context, _ *rand.Rand) error { return d.redis.Wipe(ctx) }},
	}
}

func (d *deployment) apiFaults() []fault {
	// A fault that no request met would count without having happened. Another may have stopped all requests, though.
	atProxy := func(name string, longest time.Duration, begin func() *lab.Fault) fault {
		return fault{name, "api", func(ctx context.Context, random *rand.Rand) error {
			injected := begin()
			defer injected.Lift()
			err := lab.Until(ctx, func() error {
				if injected.Hits() == 0 {
					return errors.New("no request has met the fault")
				}
				return nil
			})
			upTo(ctx, random, longest)
			return err
		}}
	}
	return []fault{
		{"restart the API server", "api", func(ctx context.Context, _ *rand.Rand) error {
			d.APIServer.Kill()
			return d.StartAPIServer(ctx)
		}},
		atProxy("expire the watches", 3*time.Second, d.proxy.ExpireWatches),
		// The longer of these cost every service its Lease.
		atProxy("answer 429", 10*time.Second, func() *lab.Fault {
			return d.proxy.Fail(func(*http.Request) bool { return true }, http.StatusTooManyRequests)
		}),
		atProxy("lose the replies to binds", 3*time.Second, func() *lab.Fault {
			return d.proxy.DropReply(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/binding") })
		}),
	}
}
