package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
)

const requestTimeout = 5 * time.Second

// Wiring says what Tidemark connects to.
type Wiring struct {
	Kubeconfig string
	// NATS and Redis are URLs. Where one is empty, `tidemark up` embeds it.
	NATS, Redis string
	Flags       []string
	// Program, if set, runs in place of the one built from this checkout.
	Program string
}

// Service is one of Tidemark's processes.
type Service struct {
	*Process
	// URL serves health and metrics.
	URL string
	// NATS is where its events can be read.
	NATS string
}

// NewService describes one service as a process of its own. It starts nothing.
func NewService(ctx context.Context, dir, name string, wiring Wiring) (*Service, error) {
	return newService(ctx, dir, name, nil, wiring)
}

// NewUp describes `tidemark up`. It starts nothing.
func NewUp(ctx context.Context, dir string, wiring Wiring) (*Service, error) {
	if wiring.NATS != "" {
		return newService(ctx, dir, "tidemark", []string{"up"}, wiring)
	}
	bus, err := loopback.FreeAddress()
	if err != nil {
		return nil, err
	}
	up, err := newService(ctx, dir, "tidemark", []string{"up", "--nats-listen", bus}, wiring)
	if err == nil {
		up.NATS = "nats://" + bus
	}
	return up, err
}

// NewForwarder describes `tidemark forward`. It starts nothing.
func NewForwarder(ctx context.Context, dir, nats, to string) (*Service, error) {
	address, addressErr := loopback.FreeAddress()
	program, err := Binary(ctx, "tidemark")
	process := NewProcess(dir, "forward", program, "forward", "--nats-url", nats, "--to", to, "--listen", address)
	return &Service{Process: process, URL: "http://" + address, NATS: nats}, errors.Join(addressErr, err)
}

func newService(ctx context.Context, dir, name string, args []string, wiring Wiring) (*Service, error) {
	address, err := loopback.FreeAddress()
	if err == nil && wiring.Program == "" {
		wiring.Program, err = Binary(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	args = append(args, "--kubeconfig", wiring.Kubeconfig, "--listen", address)
	if wiring.NATS != "" {
		args = append(args, "--nats-url", wiring.NATS)
	}
	if wiring.Redis != "" {
		args = append(args, "--redis-url", wiring.Redis)
	}
	return &Service{Process: NewProcess(dir, name, wiring.Program, append(args, wiring.Flags...)...), URL: "http://" + address, NATS: wiring.NATS}, nil
}

// Ready returns nil if the service is at work. A replica on standby answers 200 too, and does not count.
func (s *Service) Ready(ctx context.Context) error {
	page, err := s.Page(ctx, "/readyz")
	if err != nil {
		return fmt.Errorf("%s is not ready: %w", s.Name, err)
	}
	if !strings.Contains(page, ": at work") {
		return fmt.Errorf("%s is not at work: %s", s.Name, page)
	}
	return nil
}

// AwaitReady waits for Ready.
func (s *Service) AwaitReady(ctx context.Context) error {
	return s.await(ctx, func() error { return s.Ready(ctx) })
}

// Page returns what the service serves at a path.
func (s *Service) Page(ctx context.Context, path string) (string, error) { return get(ctx, s.URL+path) }

// Metric returns the sum of a metric's series.
func (s *Service) Metric(ctx context.Context, name string) (float64, error) {
	page, err := s.Page(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	var sum float64
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			fields := strings.Fields(line)
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			if err != nil {
				return 0, err
			}
			sum += value
		}
	}
	return sum, nil
}

// get returns the body of a page that answers 200.
func get(ctx context.Context, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(body)))
	}
	return string(body), err
}
