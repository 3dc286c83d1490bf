package kube

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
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
		assert.Equal(t, corev1.EventTypeWarning, next.Type)
		assert.Empty(t, validation.IsDNS1123Subdomain(next.Name))
		assert.Equal(t, "x"+strings.Repeat("é", 511), next.Message)
	})
}
