package cores

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/pooling"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/accounting"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/reporting"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

// fault is what goes wrong with a write.
type fault string

const (
	noFault   fault = ""
	dropped   fault = "dropped"
	replyLost fault = "reply-lost"
	throttled fault = "throttled"
	refused   fault = "refused"
)

// write is a request on its way to the API server.
type write struct {
	by   state.Publisher
	verb string
	// request is the effect that the core asked for.
	request any
	// land applies the write and reports whether its preconditions held.
	land  func() bool
	ended func(state.Result)
}

// victimGrace is the grace period of every pod that is preempted.
const victimGrace = 30 * time.Second

var services = []state.Publisher{state.Core, state.Accountant, state.Signaler}

// world joins the cores. Nothing in it happens until a test says so.
type world struct {
	t       testing.TB
	now     time.Time
	api     apiServer
	stream  *stream
	readers map[state.Publisher]*reader
	// standbys is nil in a world whose terms start cold.
	standbys map[state.Publisher]*reader
	alarms   map[state.Publisher]time.Time
	writes   []write
	events   []state.Announcement
	// log tells what reached the API server, in order.
	log []string

	// skew is how far each service's clock is ahead of the API server's, which is now.
	skew map[state.Publisher]time.Duration
	// send takes what a service publishes.
	send func(by state.Publisher, records []state.Record, events []state.Announcement)

	// backup is what the services find in Redis after a wipe, however old it is.
	backup []state.Record

	watcherFrozen bool
	// claimsFrozen keeps the news of resource claims in lateClaims, while the rest goes on.
	claimsFrozen bool
	lateClaims   []state.Record
	held         map[string]bool
	// slowest is a verb whose writes wait until nothing else is happening.
	slowest string
	faults  map[string][]fault
	// rejected has the pods whose binds a webhook always refuses.
	rejected map[string]bool
	// The hooks let a property test check each write against the truth.
	beforeBind     func(pod *cluster.Pod)
	beforeEviction func(pod *cluster.Pod, eviction scheduling.Eviction)
	afterEnd       func(pod cluster.Pod)
	afterSelection func(claim string)
}

func newWorld(t testing.TB) *world {
	w := newIdleWorld(t)
	w.wipe()
	return w
}

// newIdleWorld has no stream and no services yet.
func newIdleWorld(t testing.TB) *world {
	w := &world{
		t: t, now: time.Date(2030, 1, 7, 8, 0, 0, 0, time.UTC), api: apiServer{objects: map[subject]any{}}, stream: &stream{},
		readers: map[state.Publisher]*reader{}, alarms: map[state.Publisher]time.Time{}, held: map[string]bool{}, faults: map[string][]fault{},
		beforeBind: func(*cluster.Pod) {}, beforeEviction: func(*cluster.Pod, scheduling.Eviction) {}, afterEnd: func(cluster.Pod) {},
		afterSelection: func(string) {}, skew: map[state.Publisher]time.Duration{}, rejected: map[string]bool{},
	}
	w.send = w.store
	w.api.configure(nil, nil)
	w.api.set(state.KindNamespace, "default", &cluster.Namespace{Name: "default"})
	return w
}

// wipe loses the stream, which starts a new term in every service.
func (w *world) wipe() {
	w.abandonWrites(services...)
	w.replaceStream()
	for _, name := range services {
		w.restart(name)
	}
	for _, record := range w.backup {
		w.readers[record.Kind.Publisher()].restore(record)
	}
}

func (w *world) backUp() {
	w.backup = slices.DeleteFunc(slices.Clone(w.stream.records), func(record state.Record) bool {
		return record.Value == nil || !w.stream.holds(record) || !slices.Contains([]state.Kind{state.KindAttempt, state.KindGrant, state.KindSignal}, record.Kind)
	})
}

func (w *world) replaceStream() {
	clear(w.standbys)
	w.stream = &stream{first: w.stream.first + uint64(len(w.stream.records)) + 1000, latest: map[subject]uint64{}}
	w.stream.publish(w.api.list()...)
	w.api.unwatched, w.lateClaims = nil, nil
}

// abandonWrites lets the writes of dead services land, with nobody to hear of it.
func (w *world) abandonWrites(names ...state.Publisher) {
	w.writes = slices.DeleteFunc(w.writes, func(write write) bool {
		if slices.Contains(names, write.by) {
			write.land()
			return true
		}
		return false
	})
}

func (w *world) restart(name state.Publisher) {
	w.abandonWrites(name)
	if name == state.Core {
		w.watch(math.MaxInt) // the sync request
	}
	w.startTerm(name)
}

// startTerm promotes the service's standby, if it has one.
func (w *world) startTerm(name state.Publisher) {
	r := w.standbys[name]
	delete(w.standbys, name)
	if r == nil {
		r = w.newReader(name)
	}
	r.inherit(w.stream)
	w.readers[name] = r
}

func (w *world) newReader(name state.Publisher) *reader {
	r := &reader{name: name}
	switch name {
	case state.Core:
		w.startCore(r)
	case state.Accountant:
		w.startAccountant(r)
	default:
		w.startSignaler(r)
	}
	return r
}

// standBy lets a service's standby catch up, in a world that has standbys. The signaler's holds nothing but records.
func (w *world) standBy(name state.Publisher) {
	if w.standbys == nil || name == state.Signaler {
		return
	}
	if w.standbys[name] == nil {
		w.standbys[name] = w.newReader(name)
	}
	r := w.standbys[name]
	r.take(w.stream, math.MaxInt)
	r.follow()
}

func (w *world) carryOut(name state.Publisher, records []state.Record, events []state.Announcement, next time.Time) {
	w.send(name, records, events)
	if !next.IsZero() {
		next = next.Add(-w.skew[name])
	}
	w.alarms[name] = next
}

func (w *world) store(_ state.Publisher, records []state.Record, events []state.Announcement) {
	w.stream.publish(records...)
	w.events = append(w.events, events...)
}

func (w *world) clock(name state.Publisher) time.Time { return w.now.Add(w.skew[name]) }

func (w *world) logf(format string, args ...any) { w.log = append(w.log, fmt.Sprintf(format, args...)) }

func (w *world) startCore(r *reader) {
	scheduler := scheduling.New()
	r.reads, r.apply = scheduling.Reads, func(record state.Record) { require.NoError(w.t, scheduler.Apply(record)) }
	r.restore = func(record state.Record) { scheduler.RestoreMisses(record.Key, state.ValueOf[state.Attempt](record)) }
	r.follow = func() { scheduler.Follow(w.clock(r.name)) }
	r.step = func() {
		effects := scheduler.Step(w.clock(r.name))
		w.carryOut(r.name, effects.Records, effects.Announcements, effects.Next)
		for _, notice := range effects.Notices {
			w.logf("%s warned: %s", notice.Pod.Name, notice.Message)
		}
		for _, bind := range effects.Binds {
			w.writes = append(w.writes, write{r.name, "bind", bind, func() bool { return w.bind(bind) }, func(result state.Result) {
				scheduler.BindEnded(bind, result, "a webhook said no", w.clock(r.name))
			}})
		}
		for _, bind := range effects.VolumeBinds {
			w.writes = append(w.writes, write{r.name, "volume", bind, func() bool { return w.bindVolumes(bind) }, func(result state.Result) {
				scheduler.VolumeBindEnded(bind, result, "a webhook said no", w.clock(r.name))
			}})
		}
		for _, bind := range effects.ClaimBinds {
			w.writes = append(w.writes, write{r.name, "allocate", bind, func() bool { return w.bindClaims(bind) }, func(result state.Result) {
				scheduler.ClaimBindEnded(bind, result, "a webhook said no", w.clock(r.name))
			}})
		}
		for _, release := range effects.ClaimReleases {
			w.writes = append(w.writes, write{r.name, "release", release, func() bool { return w.releaseClaim(release) }, func(result state.Result) {
				scheduler.ClaimReleaseEnded(release, result, w.clock(r.name))
			}})
		}
		for _, eviction := range effects.Evictions {
			w.writes = append(w.writes, write{r.name, "evict", eviction, func() bool { return w.evict(eviction) }, func(result state.Result) {
				scheduler.EvictionEnded(eviction, result, w.clock(r.name))
			}})
		}
	}
}

func (w *world) evict(eviction scheduling.Eviction) bool {
	pod := w.api.pod(eviction.Pod.UID)
	if pod == nil || pod.Terminating {
		return pod != nil
	}
	w.beforeEviction(pod, eviction)
	if pod.Placeholder {
		w.api.set(state.KindPod, pod.UID, nil)
	} else {
		w.terminate(pod.UID, victimGrace)
	}
	if eviction.Cause == schemas.PreemptedAsBrokenGang {
		w.logf("%s stopped with its broken gang", pod.Name)
	} else {
		w.logf("%s preempted for %s (%s)", pod.Name, cmp.Or(eviction.By.Name, "its quota"), eviction.Cause)
	}
	return true
}

func (w *world) terminate(uid string, grace time.Duration) {
	w.api.edit(uid, func(pod *cluster.Pod) { pod.Terminating, pod.Deadline = true, w.now.Add(grace) })
}

// endLeavingPods does the kubelets' part, until no pod is leaving.
func (w *world) endLeavingPods() {
	for rounds := 0; ; rounds++ {
		require.Less(w.t, rounds, 100, "preemption never ends")
		leaving := slices.DeleteFunc(w.api.pods(), func(pod *cluster.Pod) bool { return !pod.Terminating })
		if len(leaving) == 0 {
			return
		}
		w.api.set(state.KindPod, leaving[0].UID, nil)
		w.afterEnd(*leaving[0])
		w.run()
	}
}

func (w *world) bind(bind scheduling.Bind) bool {
	pod := w.api.pod(bind.Pod.UID)
	if pod == nil || !pod.IsAsk() {
		return false
	}
	if bind.DryRun {
		w.logf("%s would be bound to %s", pod.Name, bind.Node)
		return true
	}
	bound := *pod
	bound.Node, bound.ChargedTo, bound.Scheduled = bind.Node, &bind.Account, w.now
	w.requireReserved(&bound)
	w.beforeBind(&bound)
	w.api.setPod(asWatchedOnceBound(bound, bind))
	w.logf("%s bound to %s%s", pod.Name, bind.Node, map[bool]string{true: ", not to be disrupted"}[bind.DoNotDisrupt])
	return true
}

func (w *world) startAccountant(r *reader) {
	accountant := accounting.New()
	reporter := reporting.New(accountant)
	r.reads = slices.Concat(accounting.Reads, reporting.Reads)
	r.apply = func(record state.Record) {
		require.NoError(w.t, accountant.Apply(record))
		reporter.Apply(record)
	}
	r.restore = func(record state.Record) {
		accountant.RestoreTimeouts(record.Key, state.ValueOf[state.Grant](record).Timeouts)
	}
	r.follow = func() {
		accountant.Follow(w.clock(r.name))
		reporter.Follow(w.clock(r.name))
	}
	r.step = func() {
		grants := accountant.Step(w.clock(r.name))
		report := reporter.Step(w.clock(r.name))
		w.carryOut(r.name, slices.Concat(grants.Records, report.Records), report.Announcements, alarms.Earliest(grants.Next, report.Next))
	}
}

func (w *world) startSignaler(r *reader) {
	signaler, tracker := signaling.New(), pooling.New()
	r.reads = slices.Concat(signaling.Reads, pooling.Reads)
	r.apply = func(record state.Record) {
		signaler.Apply(record)
		tracker.Apply(record)
	}
	r.restore = func(record state.Record) { signaler.Restore(record.Key, state.ValueOf[state.Signal](record)) }
	r.step = func() {
		// Of the tracker's effects, only the lessons bear on what the cores decide.
		learned := tracker.Step(w.clock(r.name))
		signaler.SetSlicedPools(signaling.SlicedPoolsOf(tracker.Catalog()))
		effects := signaler.Step(w.clock(r.name))
		if learned.Lessons != nil {
			w.api.set(state.KindLessons, cluster.LessonsName, learned.Lessons)
		}
		w.carryOut(r.name, effects.Records, effects.Announcements, alarms.Earliest(effects.Next, learned.Next))
		for _, patch := range effects.Patches {
			version := ""
			w.writes = append(w.writes, write{r.name, "patch", patch, func() bool {
				version = w.patch(patch)
				return version != ""
			}, func(result state.Result) {
				if result != state.Done {
					version = ""
				}
				signaler.PatchEnded(patch, version, w.clock(r.name))
			}})
		}
	}
}

func (w *world) patch(patch signaling.Patch) (version string) {
	require.NotEmpty(w.t, patch.Version, "a patch without a precondition could land on a bound pod")
	if pod := w.api.pod(patch.Pod.UID); pod == nil || pod.Version != patch.Version {
		w.logf("%s conflict: %s not written", patch.Pod.Name, patch.Condition.Reason)
		return ""
	}
	w.api.edit(patch.Pod.UID, func(pod *cluster.Pod) {
		pod.Condition, pod.Nominated, pod.Marks = patch.Condition, patch.Nominated, max(pod.Marks, patch.Marks)
		pod.Reasons = max(pod.Reasons, patch.Reasons)
	})
	require.False(w.t, patch.Nominated != "" && w.api.pod(patch.Pod.UID).Marked(), "autoscalers ignore a marked pod that is nominated")
	w.logf("%s", strings.TrimSpace(patch.Pod.Name+" "+cmp.Or(patch.Condition.Reason, "nominated to")+" "+patch.Nominated))
	return w.api.pod(patch.Pod.UID).Version
}

// watch passes up to count changes on to the stream.
func (w *world) watch(count int) {
	count = min(count, len(w.api.unwatched))
	if !w.claimsFrozen {
		w.stream.publish(w.lateClaims...)
		w.lateClaims = nil
	}
	for _, record := range w.api.unwatched[:count] {
		if w.claimsFrozen && record.Kind == state.KindResourceClaim {
			w.lateClaims = append(w.lateClaims, record)
		} else {
			w.stream.publish(record)
		}
	}
	w.api.unwatched = w.api.unwatched[count:]
}

// finish ends the i-th write in flight.
func (w *world) finish(i int, f fault) {
	write := w.writes[i]
	w.writes = slices.Delete(w.writes, i, i+1)
	bind, _ := write.request.(scheduling.Bind)
	switch {
	case f == throttled:
		write.ended(state.Postponed)
	case f == refused || w.rejected[bind.Pod.UID]:
		write.ended(state.Refused)
	case f != dropped && write.land() && f != replyLost:
		write.ended(state.Done)
	default:
		write.ended(state.Unknown)
	}
}

// run goes on until nothing more happens at this instant. Records are read one at a time, the
// last service first, which gives each the most chances to act on half of the news.
func (w *world) run() {
	for rounds, busy := 0, true; busy; rounds++ {
		require.Less(w.t, rounds, 20000, "the services never settle")
		published := len(w.stream.records)
		if !w.watcherFrozen {
			w.watch(math.MaxInt)
		}
		busy = false
		for _, name := range slices.Backward(services) {
			w.standBy(name)
			r := w.readers[name]
			for r.read(w.stream, 1); !r.frozen && r.next < len(w.stream.records); {
				require.Less(w.t, len(w.stream.records)-published, 5000, "%s publishes without end", name)
				r.read(w.stream, 1)
			}
			busy = busy || !r.frozen && !w.alarms[name].IsZero() && !w.alarms[name].After(w.now)
		}
		busy = busy || slices.ContainsFunc(w.writes, func(write write) bool { return !w.held[write.verb] && write.verb != w.slowest })
		for i := 0; i < len(w.writes); {
			verb := w.writes[i].verb
			if w.held[verb] || verb == w.slowest && (busy || len(w.stream.records) > published) {
				i++
				continue
			}
			f := noFault
			if faults := w.faults[verb]; len(faults) > 0 {
				f, w.faults[verb] = faults[0], faults[1:]
				w.logf("%s %s", verb, f)
			}
			w.finish(i, f)
			busy = true
		}
		busy = !w.held["controller"] && w.releaseUnused() || busy
		busy = busy || len(w.stream.records) > published || !w.watcherFrozen && len(w.api.unwatched) > 0
	}
}

// wait lets time pass, stopping at each alarm.
func (w *world) wait(duration time.Duration) {
	for end := w.now.Add(duration); ; {
		w.run()
		if w.now.Equal(end) {
			return
		}
		next := end
		for _, alarm := range w.alarms {
			if alarm.After(w.now) {
				next = alarms.Earliest(next, alarm)
			}
		}
		w.now = next
	}
}
