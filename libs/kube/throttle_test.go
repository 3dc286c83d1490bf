package kube

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// limitedClient makes no call: the tests ask its limiter as client-go would.
func limitedClient(t *testing.T, qps float64) *Client {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, []byte("clusters: [{name: c, cluster: {server: 'http://127.0.0.1:1'}}]\ncontexts: [{name: c, context: {cluster: c}}]"), 0o600))
	client, err := Connect(Options{Kubeconfig: path, Context: "c", QPS: qps})
	require.NoError(t, err)
	return client
}

func TestEveryCallOfAWriteIsSentInTimeAndPaidFor(t *testing.T) {
	const writes, timeout = 192, 5 * time.Second
	for _, c := range []struct {
		qps   float64
		calls int
		// credit is how many calls may be ahead of the limit, whose burst is two seconds' worth.
		credit float64
	}{{20, 1, 0}, {20, 2, 0}, {1, 2, 0}, {20, 5, 3 * 40}, {0.1, 3, 3}} {
		t.Run(fmt.Sprintf("%d calls at %v", c.calls, c.qps), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, start := limitedClient(t, c.qps), time.Now()
				var running sync.WaitGroup
				var mutex sync.Mutex
				sent := 0
				for range writes {
					running.Go(func() {
						ctx, err := client.AwaitTurn(t.Context())
						assert.NoError(t, err)
						turn := time.Now()
						ctx, cancel := context.WithTimeout(ctx, timeout)
						defer cancel()
						for range c.calls {
							if client.Config.RateLimiter.Wait(ctx) != nil {
								return
							}
							mutex.Lock()
							sent++
							assert.LessOrEqual(t, float64(sent), c.qps*(2+time.Since(start).Seconds())+c.credit+0.01)
							mutex.Unlock()
							assert.Less(t, time.Since(turn), timeout/2, "most of the time is left to the server")
							time.Sleep(10 * time.Millisecond)
						}
					})
				}
				running.Wait()
				assert.Equal(t, writes*c.calls, sent)
				assert.LessOrEqual(t, time.Since(start).Seconds(), float64(sent)/c.qps, "no turn is wasted")
			})
		})
	}
}

func TestACallThatGivesUpLetsTheNextOneWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, start := limitedClient(t, 0.1).Config.RateLimiter, time.Now()
		require.NoError(t, limiter.Wait(t.Context()))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.Error(t, limiter.Wait(ctx))
		require.NoError(t, limiter.Wait(t.Context()))
		assert.InDelta(t, 10, time.Since(start).Seconds(), 0.01)
	})
}

func TestPaceSettlesNearWhatTheServerTakesAndThenLifts(t *testing.T) {
	for _, capacity := range []int{20, 300} {
		synctest.Test(t, func(t *testing.T) {
			limiter, start := newThrottle(0), time.Now()
			var mutex sync.Mutex
			sent := map[int]int{}
			var running sync.WaitGroup
			for range 64 {
				running.Go(func() {
					for time.Since(start) < time.Minute {
						assert.NoError(t, limiter.Wait(t.Context()))
						second := int(time.Since(start).Seconds())
						mutex.Lock()
						sent[second]++
						if sent[second] > capacity {
							limiter.noteOverload()
						}
						mutex.Unlock()
						time.Sleep(20 * time.Millisecond)
					}
				})
			}
			running.Wait()
			served, shed := 0, 0
			for second := 20; second < 60; second++ {
				served, shed = served+min(sent[second], capacity), shed+max(sent[second]-capacity, 0)
			}
			assert.Greater(t, served, 40*capacity*6/10)
			assert.Less(t, shed, served/10)

			time.Sleep(paceLifted)
			lifted := time.Now()
			for range 10_000 {
				require.NoError(t, limiter.Wait(t.Context()))
			}
			assert.Zero(t, time.Since(lifted))
		})
	}
}
