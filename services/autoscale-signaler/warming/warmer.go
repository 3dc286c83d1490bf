// Package warming decides which placeholder pods exist. Where they run, and whether they ask for
// a node, is decided as for any other pod.
//
// It is pure. Records, pools, the results of writes and the time go in; writes, records and events come out.
package warming

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
)

// Reads lists the kinds of record that a Warmer needs.
var Reads = []state.Kind{
	state.KindPod, state.KindNode, state.KindNamespace, state.KindPriorityClass, state.KindConfig,
	state.KindAttempt, state.KindCharge, state.KindWarmRequest, state.KindWarmObject, state.KindBufferStatus, state.KindCalendar,
}

// Effects is what a step wants done. Each write must be answered with Ended. Announcements must be
// published before Records, which note that they were.
type Effects struct {
	Writes        []*Write
	Announcements []state.Announcement
	Records       []state.Record
	// Learned is true if Histories is worth storing again.
	Learned bool
	// Next is when to step again though nothing arrives, or the zero time.
	Next time.Time
}

// Warmer is the whole state of the buffers.
type Warmer struct {
	podSettings podSettings
	version     string
	partition   *config.Partition
	deviceRules []config.DeviceRule
	namespaces  map[string]bool
	pools       []Pool
	calendars   timetable.Calendars
	buffers     map[string]*buffer
	nodes       map[string]*node
	// placeholders holds Tidemark's own, and realPods every other pod that is worth a thought.
	placeholders map[string]*placeholder
	realPods     map[string]*realPod
	// queues holds the queue that the core found for each ask.
	queues  map[string]string
	charges map[string]*state.Charge
	// counting holds the buffers with seats that count down, and moved the pods to show to them.
	counting map[*buffer]bool
	moved    []string
	forecasts

	changed  map[string]bool
	alarms   alarms.Set[string]
	inFlight int
	now      time.Time
	effects  Effects
}

// New returns a warmer that has seen nothing, for a Tidemark that runs in the namespace home.
func New(home string) *Warmer {
	return &Warmer{
		podSettings: podSettings{namespace: home, image: defaultImage},
		buffers:     map[string]*buffer{}, nodes: map[string]*node{}, placeholders: map[string]*placeholder{},
		realPods: map[string]*realPod{}, queues: map[string]string{}, counting: map[*buffer]bool{}, changed: map[string]bool{},
		forecasts: newForecasts(), namespaces: map[string]bool{}, charges: map[string]*state.Charge{},
	}
}

// Apply takes in a record.
func (w *Warmer) Apply(record state.Record) {
	switch record.Kind {
	case state.KindPod:
		w.setPod(record.Key, state.ValueOf[cluster.Pod](record))
	case state.KindAttempt:
		delete(w.queues, record.Key)
		if attempt := state.ValueOf[state.Attempt](record); attempt != nil {
			w.queues[record.Key] = attempt.Account.Queue
			w.noteMove(record.Key)
		}
	case state.KindCharge:
		w.setCharge(record)
	case state.KindNode:
		w.setNode(record.Key, state.ValueOf[cluster.Node](record))
	case state.KindNamespace:
		w.setNamespace(record.Key, state.ValueOf[cluster.Namespace](record))
	case state.KindPriorityClass:
		if record.Key == cluster.PlaceholderPriorityClass {
			w.podSettings.class = state.ValueOf[cluster.PriorityClass](record)
			w.replanAll()
		}
	case state.KindConfig:
		w.setConfig(state.ValueOf[state.Config](record))
	case state.KindCalendar:
		w.calendars = w.calendars.With(record.Key, state.ValueOf[state.Calendar](record))
		w.replanAll()
	case state.KindWarmRequest:
		b := w.touch(cluster.WarmBuffer(trim.WarmRequestName(record.Key)))
		b.setRequest(state.ValueOf[cluster.WarmRequest](record), b.object)
	case state.KindWarmObject:
		b := w.touch(cluster.WarmBuffer(record.Key))
		b.setRequest(b.stored, state.ValueOf[cluster.WarmRequest](record))
	case state.KindBufferStatus:
		if status := state.ValueOf[state.BufferStatus](record); status != nil {
			w.touch(record.Key).adopt(status)
		}
	}
}

// SetPools replaces the pools. It is cheap if they are as they were.
func (w *Warmer) SetPools(pools []Pool) {
	if !reflect.DeepEqual(pools, w.pools) {
		w.pools = pools
		w.replanAll()
	}
}

// SetPullSecrets names the Secrets with which placeholders pull their images.
func (w *Warmer) SetPullSecrets(names []string) {
	w.podSettings.pullSecrets = names
	w.replanAll()
}

// SetInitImage names an image with tidemark-true on its PATH.
func (w *Warmer) SetInitImage(image string) {
	w.podSettings.initImage = image
	w.replanAll()
}

func (w *Warmer) setNamespace(name string, namespace *cluster.Namespace) {
	w.namespaces[name] = true
	if namespace == nil {
		delete(w.namespaces, name)
	} else if name == w.podSettings.namespace {
		w.podSettings.assignsUsers = namespace.AssignsUsers
		w.replanAll()
	}
	// A queue may be named after it.
	for _, b := range w.buffers {
		if strings.Contains(strings.ToLower(b.queue()), name) {
			w.touch(b.name).replanAt = time.Time{}
		}
	}
}

// setConfig keeps the buffers it has if this release cannot read the new ones.
func (w *Warmer) setConfig(text *state.Config) {
	if text == nil || text.Version == w.version {
		return
	}
	parsed, _ := config.ParsePublished(text)
	if parsed == nil {
		return
	}
	w.version, w.podSettings.image = text.Version, cmp.Or(parsed.Settings.Placeholders.Image, defaultImage)
	w.partition, w.deviceRules = &parsed.Partition, parsed.Settings.Devices
	for _, b := range w.buffers {
		b.config = nil
	}
	for i := range parsed.Settings.Buffers {
		w.touch(parsed.Settings.Buffers[i].Name).config = &parsed.Settings.Buffers[i]
	}
	w.replanAll()
}

func (w *Warmer) replanAll() {
	for name, b := range w.buffers {
		b.replanAt, w.changed[name] = time.Time{}, true
	}
}

func (w *Warmer) touch(name string) *buffer {
	if w.buffers[name] == nil {
		w.buffers[name] = newBuffer(name)
	}
	w.changed[name] = true
	return w.buffers[name]
}

func (w *Warmer) setPod(uid string, pod *cluster.Pod) {
	if old := w.placeholders[uid]; old != nil {
		w.lose(old, pod == nil)
	}
	before := w.realPods[uid]
	if before != nil {
		delete(w.realPods, uid)
		w.occupy(before.node, nil, -1)
		w.noteMove(uid)
	}
	switch {
	case pod == nil:
	case pod.Buffer != "":
		w.gain(pod)
	case !pod.PerNode && !pod.Placeholder && !pod.Gated():
		w.realPods[uid] = realPodOf(pod)
		w.occupy(pod.Node, nil, 1)
		w.noteMove(uid)
	}
	w.notePod(uid, before, pod)
}

func (w *Warmer) noteMove(uid string) {
	if len(w.counting) > 0 {
		w.moved = append(w.moved, uid)
	}
}

// Step compares the placeholders with what is wanted, and returns what must be done.
func (w *Warmer) Step(now time.Time) Effects {
	// Without a configuration, every buffer would look removed.
	if w.version == "" {
		return Effects{}
	}
	w.now = now
	for name := range w.alarms.Due(now) {
		w.changed[name] = true
	}
	for b := range w.counting {
		for _, uid := range w.moved {
			if changed := w.count(b, uid); changed {
				w.changed[b.name] = true
			}
		}
	}
	w.moved = nil
	w.learn()
	for _, name := range slices.Sorted(maps.Keys(w.changed)) {
		delete(w.changed, name)
		w.review(w.buffers[name])
	}

	effects := w.effects
	w.effects = Effects{}
	effects.Next = w.alarms.Next()
	return effects
}

func (w *Warmer) review(b *buffer) {
	if !b.replanAt.After(w.now) {
		w.replan(b)
		b.forecastAt = time.Time{}
	}
	w.learnCharges(b)
	w.updateForecast(b)
	w.expire(b)
	w.reconcile(b)
	w.report(b)
	if !b.exists() && b.idle() {
		delete(w.buffers, b.name)
		w.alarms.Clear(b.name)
		return
	}
	w.alarms.Set(b.name, b.nextAlarm(w.now))
}
