package server

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// snapshots serves /snapshot. The mirror keeps too little of each pod, so every request reads STATE anew, one at a time.
type snapshots struct {
	options Options
	view    func() api.View
	reading sync.Mutex
}

func (s *snapshots) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if !s.reading.TryLock() {
		w.Header().Set("Retry-After", "5")
		refuse(w, http.StatusTooManyRequests, "another snapshot is being read: try again shortly")
		return
	}
	defer s.reading.Unlock()
	// A command may follow the start of Tidemark at once.
	var view api.View
	if wait.PollUntilContextTimeout(request.Context(), freshFor/50, freshFor, true, func(context.Context) (bool, error) {
		view = s.view()
		return !view.Stale, nil
	}) != nil {
		refuse(w, http.StatusServiceUnavailable, "there is no true view of the cluster: "+view.Reason)
		return
	}
	ctx, cancel := context.WithTimeout(request.Context(), api.SnapshotTimeout)
	defer cancel()
	conn, err := bus.Dial(s.options.NATS, "tidemark-snapshot")
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	defer conn.Close()
	options := bus.Options{Publisher: state.Watcher, Log: s.options.Log, Metrics: bus.NewMetrics(prometheus.NewRegistry())}
	observer, err := conn.Observe(ctx, options, state.SnapshotKinds)
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	defer observer.Close()

	begin(w, http.StatusOK, "application/json")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(api.SnapshotTimeout)) // as in begin
	// The records are sent as they come, so that the console holds none. A failure leaves JSON that does not end.
	streamed := jsonv2.MarshalToFunc(func(to *jsontext.Encoder, _ []api.SnapshotRecord) error { return sendRecords(ctx, observer, to) })
	snapshot := api.Snapshot{View: view, Release: service.Version(), Time: time.Now().UTC()}
	if err := jsonv2.MarshalWrite(w, snapshot, jsonv2.WithMarshalers(streamed)); err != nil {
		s.options.Log.Warn("a snapshot was cut short", "error", err)
	}
}

func sendRecords(ctx context.Context, observer *bus.Observer, to *jsontext.Encoder) error {
	err := to.WriteToken(jsontext.BeginArray)
	for atHead := false; err == nil && !atHead; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-observer.Context().Done():
			return context.Cause(observer.Context())
		case delivery := <-observer.Deliveries:
			if atHead = delivery.AtHead; delivery.Record.Kind != "" {
				err = sendRecord(delivery.Record, to)
			}
		}
	}
	if err != nil {
		return err
	}
	return to.WriteToken(jsontext.EndArray)
}

// redact takes out of a record's value what may be secret, and decides nothing.
func redact(value any) error {
	switch value := value.(type) {
	case *state.Config:
		text, err := config.Text{Queues: value.Queues, Settings: value.Settings}.Redacted()
		value.Queues, value.Settings = text.Queues, text.Settings
		return err
	// The parameters for a driver are free text, which the scheduler only hands on.
	case *cluster.ResourceClaim:
		value.Spec.Config = nil
	case *cluster.DeviceClass:
		value.Config = nil
	}
	return nil
}

func sendRecord(record state.Record, to *jsontext.Encoder) error {
	err := redact(record.Value)
	if err != nil {
		return err
	}
	sent := api.SnapshotRecord{Kind: record.Kind, Key: record.Key}
	if record.Value != nil {
		if sent.Value, err = json.Marshal(record.Value); err != nil {
			return err
		}
	}
	return jsonv2.MarshalEncode(to, sent)
}
