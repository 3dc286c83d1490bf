package askstore

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rig steps a writer by hand, on a clock of its own.
type rig struct {
	*redisWriter
	t     *testing.T
	redis *miniredis.Miniredis
	now   time.Time
	out   bytes.Buffer
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, redis: miniredis.RunT(t), now: time.Unix(1e9, 0)}
	store, err := OpenRedis("redis://"+r.redis.Addr(), slog.New(slog.NewTextHandler(&r.out, nil)))
	require.NoError(t, err)
	t.Cleanup(store.Close)
	r.redisWriter = newRedisWriter(store, "grant")
	return r
}

func (r *rig) pass(duration time.Duration) {
	for range duration / tick {
		r.now = r.now.Add(tick)
		r.step(r.t.Context(), r.now)
	}
}

func (r *rig) stored() map[string]string {
	values := map[string]string{}
	for _, key := range r.redis.Keys() {
		if uid, isAsk := strings.CutPrefix(key, askPrefix); isAsk && r.redis.HGet(key, "grant") != "" {
			values[uid] = r.redis.HGet(key, "grant")
		}
	}
	return values
}

func TestShortLivedAsksAndIdlenessCostOnlyTheCheck(t *testing.T) {
	r := newRig(t)
	r.Set("waiting", new(1))
	r.Reconcile()
	r.pass(time.Second)
	before := r.redis.CommandCount()
	for i := range 100 {
		r.Set(strconv.Itoa(i), new(i))
		r.pass(tick)
		r.Set(strconv.Itoa(i), nil)
		r.Reconcile()
	}
	assert.Equal(t, 10, r.redis.CommandCount()-before)
}

func TestPredecessorsFieldsStayUntilReconcile(t *testing.T) {
	r := newRig(t)
	r.redis.HSet(askPrefix+"old", "grant", "1", "signal", "2")
	r.pass(3 * time.Second)
	assert.Len(t, r.stored(), 1)
	r.Reconcile()
	r.pass(tick)
	assert.Empty(t, r.stored())
	assert.Equal(t, "2", r.redis.HGet(askPrefix+"old", "signal"))
}

func TestOutageIsLoggedOnce(t *testing.T) {
	r := newRig(t)
	r.redis.SetError("LOADING")
	r.Set("a", new(1))
	r.pass(5 * time.Second)
	r.redis.SetError("")
	r.pass(2 * time.Second)
	assert.Equal(t, map[string]string{"a": "1"}, r.stored())
	assert.EqualValues(t, 5, r.store.Failures())
	assert.Regexp(t, `^[^\n]*cannot write[^\n]*\n[^\n]*again[^\n]*\n$`, r.out.String())
}

func TestOneBadAskDoesNotStopTheRest(t *testing.T) {
	r := newRig(t)
	require.NoError(t, r.redis.Set(askPrefix+"foreign", "not a hash"))
	r.Set("foreign", new(1))
	r.Set("unencodable", new(func() {}))
	r.Set("good", new(2))
	r.pass(time.Second)
	assert.Equal(t, "2", r.redis.HGet(askPrefix+"good", "grant"))
	assert.False(t, r.store.outage.Clear())
}

func TestRedisConvergesAfterAnyFaults(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t)
		r.Reconcile()
		want, replica := map[string]string{}, map[string]string{}
		var replicaSeal string
		for i := range 60 {
			uid := strconv.Itoa(random.IntN(8))
			switch random.IntN(12) {
			case 0:
				r.redis.FlushAll()
			case 1:
				r.redis.SetError("LOADING")
				r.pass(time.Duration(random.IntN(15)) * tick)
				r.redis.SetError("")
			case 2: // A transaction that had timed out lands.
				r.redis.HSet(askPrefix+uid, "grant", "late")
				require.NoError(t, r.redis.Set(sealPrefix+"grant", "late"))
			case 3:
				replica = r.stored()
				replicaSeal, _ = r.redis.Get(sealPrefix + "grant")
			case 4: // A replica that lags takes over.
				r.redis.FlushAll()
				for uid, value := range replica {
					r.redis.HSet(askPrefix+uid, "grant", value)
				}
				require.NoError(t, r.redis.Set(sealPrefix+"grant", replicaSeal))
			case 5, 6, 7:
				r.Set(uid, nil)
				delete(want, uid)
			default:
				r.Set(uid, new(i))
				want[uid] = strconv.Itoa(i)
			}
			r.pass(time.Duration(random.IntN(6)) * tick)
		}
		r.pass(3 * time.Second)
		require.Equal(t, want, r.stored(), "seed %d", seed)
		assert.Len(t, r.sent, len(want), "seed %d", seed)
	}
}
