package kube

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tidemark-dev/tidemark/libs/fairqueue"
)

type eventServer struct {
	coreclient.EventInterface
	written chan *corev1.Event
}

func (s eventServer) Events(string) coreclient.EventInterface { return s }

func (s eventServer) Create(_ context.Context, event *corev1.Event, _ metav1.CreateOptions) (*corev1.Event, error) {
	s.written <- event
	return event, nil
}

func TestEventsKeepTheirBudgetAndPutWarningsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flood = 5000
		server := eventServer{written: make(chan *corev1.Event, flood)}
		client := &Client{events: server}
		events := NewEvents(t.Context(), client, "core", slog.New(slog.DiscardHandler))
		for range flood {
			events.Record(Event{Object: corev1.ObjectReference{Name: "pod"}, Reason: "Scheduled"})
		}
		time.Sleep(time.Second)
		synctest.Wait()
		assert.InDelta(t, eventBurst+eventsPerSecond, len(server.written), 1)
		assert.GreaterOrEqual(t, client.EventsDropped(), uint64(flood-eventBacklog-eventBurst))
		for len(server.written) > 0 {
			<-server.written
		}

		longName := strings.Repeat("a", maxEventPrefix-1) + "-" + strings.Repeat("b", 53)
		events.Record(Event{Object: corev1.ObjectReference{Name: longName}, Warning: true, Message: "x" + strings.Repeat("é", 2000)})
		next := <-server.written
		if next.Type == corev1.EventTypeNormal { // it may be the turn of the routine ones
			next = <-server.written
		}
		assert.Equal(t, corev1.EventTypeWarning, next.Type)
		assert.Empty(t, validation.IsDNS1123Subdomain(next.Name))
		assert.Equal(t, "x"+strings.Repeat("é", 511), next.Message)
	})
}

func TestAFloodNeitherDropsNorDelaysAnotherTenantsEvents(t *testing.T) {
	in := func(namespace string) Event { return Event{Object: corev1.ObjectReference{Namespace: namespace}} }
	of := func(queue, user string) Event { return Event{Tenant: fairqueue.Tenant{Queue: queue, User: user}} }
	for name, pair := range map[string]struct {
		flood func(i int) Event
		other Event
	}{
		"namespace": {func(int) Event { return in("batch") }, in("hub")},
		"queue":     {func(i int) Event { return of("a", strconv.Itoa(i)) }, of("b", "")},
		"user":      {func(int) Event { return of("a", "ada") }, of("a", "bob")},
	} {
		for _, warnings := range [][2]bool{{true, true}, {true, false}, {false, true}, {false, false}} {
			synctest.Test(t, func(t *testing.T) {
				server := eventServer{written: make(chan *corev1.Event, 1000)}
				events := NewEvents(t.Context(), &Client{events: server}, "core", slog.New(slog.DiscardHandler))
				flood := func() {
					for i := range 2 * eventBacklog {
						event := pair.flood(i)
						event.Warning = warnings[0]
						events.Record(event)
					}
					synctest.Wait()
				}
				flood()
				flood()
				pair.other.Warning, pair.other.Reason = warnings[1], "Other"
				events.Record(pair.other)
				flood()
				time.Sleep(time.Second / 4)
				synctest.Wait()
				var reasons string
				for len(server.written) > 0 {
					reasons += (<-server.written).Reason
				}
				assert.Equal(t, "Other", reasons, "another %s, warnings %v", name, warnings)
			})
		}
	}
}
