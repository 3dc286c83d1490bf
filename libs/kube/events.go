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

	"github.com/tidemark-dev/tidemark/libs/fairqueue"
)

const (
	eventsPerSecond = 20
	eventBurst      = 50
	// warningsInARow is how many warnings are written for each routine Event, while both wait.
	warningsInARow  = 3
	maxEventMessage = 1024
	maxEventPrefix  = 200
)

// Event is a Kubernetes Event about an object.
type Event struct {
	Object          corev1.ObjectReference
	Warning         bool
	Reason, Message string
	// Tenant is whose share of the budget the Event uses. Without a Queue, it is the object's namespace.
	Tenant fairqueue.Tenant
}

type timedEvent struct {
	Event
	at metav1.Time
}

// Events writes Events in the background on a small budget, which tenants share. Warnings get most
// of it, but not all, or one tenant's warnings would keep back the routine Events of the others.
type Events struct {
	client            coreclient.EventsGetter
	component         string
	trouble           *Trouble
	warnings, routine *backlog
	recorded          chan struct{}
	dropped           *atomic.Uint64
}

// NewEvents starts a writer that runs until ctx ends.
func NewEvents(ctx context.Context, client *Client, component string, log *slog.Logger) *Events {
	events := &Events{
		client:    client.eventClient(),
		component: component,
		dropped:   &client.eventsDropped,
		trouble:   NewTrouble(log, "record Events"),
		warnings:  newBacklog(),
		routine:   newBacklog(),
		recorded:  make(chan struct{}, 1),
	}
	go events.run(ctx)
	return events
}

// Record queues an Event. It never blocks: if too many wait, the tenant with the most loses one.
func (e *Events) Record(event Event) {
	queue := e.routine
	if event.Warning {
		queue = e.warnings
	}
	event.Tenant.Queue = cmp.Or(event.Tenant.Queue, event.Object.Namespace)
	if dropped := queue.push(timedEvent{event, metav1.Now()}); dropped {
		e.dropped.Add(1)
	}
	select {
	case e.recorded <- struct{}{}:
	default:
	}
}

// EventsDropped counts the Events that found their queue full or could not be written.
func (c *Client) EventsDropped() uint64 { return c.eventsDropped.Load() }

func (e *Events) run(ctx context.Context) {
	budget := rate.NewLimiter(eventsPerSecond, eventBurst)
	for written := 0; budget.Wait(ctx) == nil; written++ {
		first, second := e.warnings, e.routine
		if written%(warningsInARow+1) == warningsInARow {
			first, second = second, first
		}
		event, found := e.await(ctx, first, second)
		if !found {
			return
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

// await takes an Event from the first backlog that has one, unless ctx ends.
func (e *Events) await(ctx context.Context, backlogs ...*backlog) (timedEvent, bool) {
	for {
		for _, b := range backlogs {
			if event, found := b.pop(); found {
				return event, true
			}
		}
		select {
		case <-e.recorded:
		case <-ctx.Done():
			return timedEvent{}, false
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
