package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync/atomic"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	eventsPerSecond = 20
	eventBurst      = 50
	// eventBacklog is per queue, and bounds how late an Event is written to about half a minute.
	eventBacklog    = 512
	maxEventMessage = 1024
	maxEventPrefix  = 200
)

// Event is a Kubernetes Event about an object.
type Event struct {
	Object          corev1.ObjectReference
	Warning         bool
	Reason, Message string
}

type timedEvent struct {
	Event
	at metav1.Time
}

// Events writes Events in the background on a small budget. Warnings go first, so under load
// routine Events are dropped before them.
type Events struct {
	client            coreclient.EventsGetter
	component         string
	trouble           *Trouble
	warnings, routine chan timedEvent
	dropped           *atomic.Uint64
}

// NewEvents starts a writer that runs until ctx ends.
func NewEvents(ctx context.Context, client *Client, component string, log *slog.Logger) *Events {
	events := &Events{
		client:    client.eventClient(),
		component: component,
		dropped:   &client.eventsDropped,
		trouble:   NewTrouble(log, "record Events"),
		warnings:  make(chan timedEvent, eventBacklog),
		routine:   make(chan timedEvent, eventBacklog),
	}
	go events.run(ctx)
	return events
}

// Record queues an Event, or drops it. It never blocks.
func (e *Events) Record(event Event) {
	queue := e.routine
	if event.Warning {
		queue = e.warnings
	}
	select {
	case queue <- timedEvent{event, metav1.Now()}:
	default:
		e.dropped.Add(1)
	}
}

// EventsDropped counts the Events that found their queue full or could not be written.
func (c *Client) EventsDropped() uint64 { return c.eventsDropped.Load() }

func (e *Events) run(ctx context.Context) {
	budget := rate.NewLimiter(eventsPerSecond, eventBurst)
	for budget.Wait(ctx) == nil {
		var event timedEvent
		select {
		case event = <-e.warnings:
		default:
			select {
			case event = <-e.warnings:
			case event = <-e.routine:
			case <-ctx.Done():
				return
			}
		}
		err := e.write(ctx, event)
		if err != nil {
			e.dropped.Add(1)
		}
		// An Event often outlives the namespace of its object.
		if !apierrors.IsNotFound(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			e.trouble.Report(err)
		}
	}
}

func (e *Events) write(ctx context.Context, event timedEvent) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	eventType := corev1.EventTypeNormal
	if event.Warning {
		eventType = corev1.EventTypeWarning
	}
	namespace := cmp.Or(event.Object.Namespace, metav1.NamespaceDefault)
	name := strings.TrimRight(truncate(event.Object.Name, maxEventPrefix), ".-") + "." + strings.ToLower(rand.Text())
	_, err := e.client.Events(namespace).Create(ctx, &corev1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: namespace, Name: name},
		InvolvedObject:      event.Object,
		Type:                eventType,
		Reason:              event.Reason,
		Message:             truncate(event.Message, maxEventMessage),
		Source:              corev1.EventSource{Component: e.component},
		ReportingController: e.component,
		FirstTimestamp:      event.at,
		LastTimestamp:       event.at,
		Count:               1,
	}, metav1.CreateOptions{})
	return err
}

func truncate(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
