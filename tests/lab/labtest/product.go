package labtest

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// Product is Tidemark as separate processes, on a NATS and a Redis of its own,
// reaching the API server through a proxy.
type Product struct {
	Watcher, Core, Accountant, Signaler *lab.Service
	// Services holds all of them.
	Services    []*lab.Service
	NATS, Redis *lab.Store
	Proxy       *lab.Proxy

	c *Case
}

// NewProduct describes Tidemark and starts none of it, for a test that chooses the order.
func (c *Case) NewProduct(flags ...string) *Product {
	c.t.Helper()
	p, ctx := &Product{c: c}, c.t.Context()
	var err error
	p.Redis, err = lab.NewRedis(ctx, c.dir)
	Need(c.t, err)
	c.t.Cleanup(p.Redis.Kill)
	p.NATS, err = lab.NewNATS(ctx, c.dir)
	require.NoError(c.t, err)
	c.t.Cleanup(p.NATS.Kill)
	p.Proxy, err = c.NewProxy()
	require.NoError(c.t, err)
	c.t.Cleanup(p.Proxy.Close)

	wiring := lab.Wiring{Kubeconfig: p.Proxy.Kubeconfig, NATS: p.NATS.URL, Redis: p.Redis.URL, Flags: flags}
	add := func(name string) *lab.Service {
		service, err := lab.NewService(ctx, c.dir, name, wiring)
		require.NoError(c.t, err)
		c.supervise(service)
		p.Services = append(p.Services, service)
		return service
	}
	p.Watcher, p.Core = add("watcher"), add("scheduler-core")
	p.Accountant, p.Signaler = add("headroom-accountant"), add("autoscale-signaler")
	return p
}

// StartProduct starts Tidemark and waits until it is at work.
func (c *Case) StartProduct(flags ...string) *Product {
	c.t.Helper()
	p := c.NewProduct(flags...)
	require.NoError(c.t, p.Proxy.Listen())
	require.NoError(c.t, p.Redis.Serve(c.t.Context()))
	require.NoError(c.t, p.NATS.Serve(c.t.Context()))
	c.Start(p.Services...)
	c.AwaitReady(p.Services...)
	return p
}

// StartUp starts `tidemark up` with its embedded NATS and no Redis, and waits until it is at work.
func (c *Case) StartUp(flags ...string) *lab.Service {
	c.t.Helper()
	return c.StartUpWith(lab.Wiring{Flags: flags})
}

// StartUpWith is like StartUp, and supplies only the kubeconfig.
func (c *Case) StartUpWith(wiring lab.Wiring) *lab.Service {
	c.t.Helper()
	var err error
	wiring.Kubeconfig, err = c.Kubeconfig(lab.Scheduler)
	require.NoError(c.t, err)
	up, err := lab.NewUp(c.t.Context(), c.dir, wiring)
	require.NoError(c.t, err)
	c.supervise(up)
	c.Start(up)
	c.AwaitReady(up)
	return up
}

// Restart stops every service cleanly, starts them again and waits until they are at work.
func (p *Product) Restart() {
	p.c.t.Helper()
	p.c.Stop(p.Services...)
	p.c.Start(p.Services...)
	p.c.AwaitReady(p.Services...)
}

// Start starts services without waiting for them.
func (c *Case) Start(services ...*lab.Service) {
	c.t.Helper()
	for _, service := range services {
		require.NoError(c.t, service.Start())
	}
}

// Stop stops services, last first, and requires that each exits cleanly.
func (c *Case) Stop(services ...*lab.Service) {
	c.t.Helper()
	for _, service := range slices.Backward(services) {
		require.NoError(c.t, service.Stop())
	}
}

// AwaitReady waits until services are at work.
func (c *Case) AwaitReady(services ...*lab.Service) {
	c.t.Helper()
	for _, service := range services {
		require.NoError(c.t, service.AwaitReady(c.t.Context()))
	}
}

// AwaitLog waits until a service has logged a line with all the words, and returns every such line.
func (c *Case) AwaitLog(service *lab.Service, words ...string) (lines []string) {
	c.t.Helper()
	c.Await(service.Name+" logs "+strings.Join(words, ", "), func() bool {
		lines = slices.DeleteFunc(strings.Split(service.Log(), "\n"), func(line string) bool {
			return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
		})
		return len(lines) > 0
	})
	return lines
}

// Page returns what a service serves at a path.
func (c *Case) Page(service *lab.Service, path string) string {
	c.t.Helper()
	page, err := service.Page(c.t.Context(), path)
	require.NoError(c.t, err)
	return page
}

// Metric returns the sum of a metric's series.
func (c *Case) Metric(service *lab.Service, name string) float64 {
	c.t.Helper()
	value, err := service.Metric(c.t.Context(), name)
	require.NoError(c.t, err)
	return value
}

// Subscribe reads the public events until the test ends.
func (c *Case) Subscribe(url string) *lab.Subscriber {
	c.t.Helper()
	subscriber, err := lab.Subscribe(c.t.Context(), url)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { assert.NoError(c.t, subscriber.Close()) })
	return subscriber
}

// supervise ends a service with the test, and checks what must hold whatever the test is about.
func (c *Case) supervise(service *lab.Service) {
	c.t.Cleanup(func() {
		assert.NoError(c.t, service.Crashed())
		service.Kill()
		log := service.Log()
		assert.False(c.t, strings.Contains(log, "DATA RACE"), "%s has a data race", service.Name)
		assert.False(c.t, strings.Contains(log, "panic"), "%s panicked", service.Name)
		assert.Zero(c.t, c.Entries()[lab.Refused], "a pod was placed on a node without room, or without its claims")
		assert.Zero(c.t, c.Entries()[lab.Contradicted], "a bound pod was called unscheduled")
		if c.t.Failed() {
			c.t.Logf("the log of %s:\n%s", service.Name, service.Tail(100))
		}
	})
}
