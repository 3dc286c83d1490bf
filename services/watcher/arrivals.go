package watcher

import (
	"bytes"
	"maps"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
)

const (
	// latestOffset leaves a million nanoseconds for the pods that are seen after their second.
	latestOffset = 999 * time.Millisecond
	// openSeconds is how many seconds' order is remembered, far more than creations overlap.
	openSeconds = 64
)

// arrivals observes pods. A creationTimestamp has whole seconds, so it adds to each pending pod
// that is seen arriving an offset which keeps a burst in order, and which the pod keeps for life.
type arrivals struct {
	now    func() time.Time
	tracer *telemetry.Tracer

	offsets map[string]time.Duration
	// lastOffset is the last offset given out, by Unix second.
	lastOffset map[int64]time.Duration
}

func newArrivals(now func() time.Time, tracer *telemetry.Tracer) *arrivals {
	return &arrivals{now: now, tracer: tracer, offsets: map[string]time.Duration{}, lastOffset: map[int64]time.Duration{}}
}

// refinement is the offset that an earlier term gave a pod, and the digest that the pod has without it.
type refinement struct {
	offset    time.Duration
	unrefined bus.Digest
}

// noteRefinement returns nil for a pod without an offset. Decoding whole pods would hold up every new term of a large cluster.
func noteRefinement(kind state.Kind, data bus.Encoded) any {
	var pod struct {
		Created time.Time `json:"created"`
	}
	if kind != state.KindPod || jsonv2.Unmarshal(data, &pod) != nil || pod.Created.Nanosecond() == 0 {
		return nil
	}
	unrefined := bytes.Replace(data, pod.Created.AppendFormat(nil, time.RFC3339Nano), pod.Created.AppendFormat(nil, time.RFC3339), 1)
	return refinement{time.Duration(pod.Created.Nanosecond()), bus.Encoded(unrefined).Digest()}
}

func (a *arrivals) observe(_ string, value any, known, arrived bool) {
	pod := value.(*cluster.Pod)
	isNew := !known && pod.Node == ""
	if isNew && arrived {
		a.offsets[pod.UID] = a.nextOffset(pod.Created)
	}
	pod.Created = pod.Created.Add(a.offsets[pod.UID])
	if isNew && pod.Managed {
		a.tracer.Record(telemetry.Span{Pod: state.PodRef(pod), Lineage: telemetry.LineageOfPod(pod), Name: "seen", Start: pod.Created, End: a.now()})
	}
}

func (a *arrivals) forget(uid string) { delete(a.offsets, uid) }

// nextOffset grows with each call for one second, however far this clock is from the API server's.
func (a *arrivals) nextOffset(created time.Time) time.Duration {
	second := created.Unix()
	offset := min(a.now().Sub(created), latestOffset)
	offset = min(max(offset, a.lastOffset[second]+1), time.Second-1)
	if len(a.lastOffset) > 2*openSeconds {
		maps.DeleteFunc(a.lastOffset, func(other int64, _ time.Duration) bool {
			return other <= second-openSeconds || other >= second+openSeconds
		})
	}
	a.lastOffset[second] = offset
	return offset
}
