package faults

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

const (
	// A wave has up to mostAtOnce faults, which begin within onset. They share one recovery, which is most of its time.
	mostAtOnce, onset = 32, 3 * time.Second
	// One wave in so many is long, and one has replicas of the last release.
	longEvery, mixedEvery = 4, 3
)

// dealer deals from a shuffled catalogue, so that every fault has its turn.
type dealer struct {
	catalogue, deck []fault
	random          *rand.Rand
}

// deal returns up to size faults, with no target twice. Those that it passes over come first next time.
func (d *dealer) deal(size int) (wave []fault) {
	if len(d.deck) < len(d.catalogue)/2 {
		for _, i := range d.random.Perm(len(d.catalogue)) {
			d.deck = append(d.deck, d.catalogue[i])
		}
	}
	d.deck = slices.DeleteFunc(d.deck, func(next fault) bool {
		if len(wave) == size || slices.ContainsFunc(wave, func(f fault) bool { return f.target == next.target }) {
			return false
		}
		wave = append(wave, next)
		return true
	})
	return wave
}

// ordeal is a series of waves, and what came of them.
type ordeal struct {
	*trial
	random *rand.Rand

	mutex         sync.Mutex
	injected      map[string]int
	total, missed int
	// bindsAmidFaults shows that the faults met work in progress.
	bindsAmidFaults int
	slowest         time.Duration
}

func (r *trial) suffer(t *testing.T, total int) {
	o := &ordeal{trial: r, random: rand.New(rand.NewPCG(*seed, uint64(len(r.nats)))), injected: map[string]int{}}
	dealer := dealer{catalogue: r.catalogue(), random: rand.New(rand.NewPCG(*seed, uint64(len(r.nats))+100))}
	r.work(t, 20)
	began, waves := time.Now(), 0
	changesBefore, termsBefore := r.upheaval(t)
	for ; o.total < total && (isLong() || waves == 0); waves++ {
		size := total
		if isLong() {
			size = 1 + o.random.IntN(mostAtOnce)
			// An outage drains the nodes, and only full ones bring preemptions.
			r.work(t, 15)
			if waves%mixedEvery == 1 {
				o.rollBack(t)
			}
		}
		wave := dealer.deal(max(1, min(size, total-o.total)))
		o.strike(t, wave, waves%longEvery == 2)
		o.recover(t, slices.ContainsFunc(wave, func(f fault) bool { return f.target == "nats" && len(r.nats) == 1 }))
	}
	took := time.Since(began)
	r.finish(t)
	r.checkLedger(t)
	for _, name := range slices.Sorted(maps.Keys(o.injected)) {
		t.Logf("%3d × %s", o.injected[name], name)
	}
	changes, terms := r.upheaval(t)
	t.Logf("%d faults in %d waves took %.0f s, and caused %d changes of leader and %d terms; %d more met no traffic",
		o.total, waves, took.Seconds(), changes-changesBefore, terms-termsBefore, o.missed)
	t.Logf("%d pods were bound amid faults, and the slowest recovery took %.1f s", o.bindsAmidFaults, o.slowest.Seconds())
}

func (o *ordeal) count(name string, err error) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if errors.Is(err, errMissed) {
		o.missed++
		return nil
	}
	o.injected[name]++
	o.total++
	return err
}

// rollBack has one replica of some services run the last release. Most of those take the lead.
func (o *ordeal) rollBack(t *testing.T) {
	roles, err := o.awaitRoles(t.Context())
	require.NoError(t, err)
	o.withdrawGangs(t)
	o.observer.setMixed(true)
	o.configure(t, true)
	var rolling errgroup.Group
	for _, i := range o.random.Perm(len(serviceNames))[:1+o.random.IntN(len(serviceNames))] {
		pair, leads := roles[serviceNames[i]], o.random.IntN(4) > 0
		name := "run " + lab.LastRelease + " as the " + map[bool]string{true: "leading ", false: "standby "}[leads] + serviceNames[i]
		t.Log(time.Now().Format("15:04:05.000"), name)
		rolling.Go(func() error {
			err := pair.standby.replace(t.Context(), true)
			if err == nil && leads {
				err = pair.leader.yieldTo(t.Context(), pair.standby)
			}
			return o.count(name, err)
		})
	}
	require.NoError(t, rolling.Wait())
	o.work(t, 2)
}

// configure returns once the watcher has accepted the configuration.
func (o *ordeal) configure(t *testing.T, forLastRelease bool) {
	o.Create(o.load.config(forLastRelease))
	o.Await("the configuration is in force", func() bool {
		kept, err := o.Client.CoreV1().ConfigMaps(lab.Namespace).Get(t.Context(), config.LastGoodName, metav1.GetOptions{})
		return err == nil && strings.Contains(kept.Data[config.SettingsFile]+string(kept.BinaryData[config.SettingsFile]), "gangs:") != forLastRelease
	})
}

// strike returns once every fault of the wave is mended.
func (o *ordeal) strike(t *testing.T, wave []fault, long bool) {
	roles, err := o.awaitRoles(t.Context())
	require.NoError(t, err)
	t.Logf("%s a wave of %d, long: %t", time.Now().Format("15:04:05.000"), len(wave), long)
	_, _, before := o.observer.snapshot()
	var injecting errgroup.Group
	for _, f := range wave {
		b := blow{rand.New(rand.NewPCG(o.random.Uint64(), 0)), roles, long}
		injecting.Go(func() error {
			pause(t.Context(), time.Duration(b.Int64N(int64(onset))))
			began := time.Now()
			err := f.inject(t.Context(), b)
			t.Logf("%s for %4.1f s: %s", began.Format("15:04:05.000"), time.Since(began).Seconds(), f.name)
			return o.count(f.name, err)
		})
	}
	require.NoError(t, injecting.Wait())
	_, _, after := o.observer.snapshot()
	o.bindsAmidFaults += after.Binds - before.Binds
}

// recover requires liveness of whichever versions lead, and then the rule of today's.
func (o *ordeal) recover(t *testing.T, lostState bool) {
	mended := time.Now()
	o.work(t, 2)
	o.load.held.Lock()
	defer o.load.held.Unlock()
	if pods, _, _ := o.observer.snapshot(); lostState {
		o.forgotten = map[string]bool{}
		for gang := range byGang(pods) {
			o.forgotten[gang] = true
		}
	}
	o.awaitPods(t, checkLiveness)
	if o.observer.isMixed() {
		o.noteRecovery(t, mended)
		mended = time.Now()
		require.NoError(t, o.upgrade(t.Context()))
		o.configure(t, false)
	}
	o.awaitRule(t)
	o.noteRecovery(t, mended)
	o.observer.setMixed(false)
	o.load.noGangs = false
}

func (o *ordeal) noteRecovery(t *testing.T, mended time.Time) {
	took := time.Since(mended)
	t.Logf("recovered in %.1f s", took.Seconds())
	if o.slowest = max(o.slowest, took); isLong() {
		assert.Less(t, took, recoveryLimit, "the time to recover")
	}
}
