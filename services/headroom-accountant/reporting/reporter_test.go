package reporting

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/accounting"
)

const limitedQueues = `
partitions:
  - name: default
    queues:
      - name: root
        queues:
          - name: idle
            resources: {guaranteed: {vcore: 2}}
          - name: lab
            parent: true
            resources: {max: {vcore: 30}}
            limits:
              - {limit: team, groups: [team], maxresources: {vcore: 8}}
              - {limit: each, users: ["*"], maxresources: {vcore: 5}}
            queues: [{name: x}]
`

type subject struct {
	kind state.Kind
	key  string
}

// rig is an accountant and its reporter, with a STATE that passes through JSON.
type rig struct {
	accountant *accounting.Accountant
	reporter   *Reporter
	t          *testing.T
	now        time.Time
	sequence   uint64
	stream     map[subject]any
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, now: time.Date(2030, 1, 7, 8, 0, 0, 0, time.UTC), stream: map[subject]any{}}
	r.restart()
	r.send(state.KindConfig, state.Only, &state.Config{Version: "1", Queues: []byte(limitedQueues), Settings: []byte("pools: [{name: nb, nodeSelector: {pool: nb}}]")})
	return r
}

func (r *rig) restart() {
	r.accountant = accounting.New()
	r.reporter = New(r.accountant)
}

func (r *rig) apply(record state.Record) {
	require.NoError(r.t, r.accountant.Apply(record))
	r.reporter.Apply(record)
}

func (r *rig) send(kind state.Kind, key string, value any) {
	r.sequence++
	r.store(kind, key, value)
	r.apply(state.Record{Kind: kind, Key: key, Value: value, Sequence: r.sequence})
}

func (r *rig) store(kind state.Kind, key string, value any) {
	delete(r.stream, subject{kind, key})
	if value != nil {
		data, err := json.Marshal(value)
		require.NoError(r.t, err)
		r.stream[subject{kind, key}] = kind.NewValue()
		require.NoError(r.t, json.Unmarshal(data, r.stream[subject{kind, key}]))
	}
}

func (r *rig) after(wait time.Duration) Effects {
	r.now = r.now.Add(wait)
	r.send(state.KindProgress, state.Only, &state.Progress{Sequence: r.sequence})
	grants := r.accountant.Step(r.now).Records
	report := r.reporter.Step(r.now)
	for _, record := range slices.Concat(grants, report.Records) {
		r.store(record.Kind, record.Key, record.Value)
	}
	return report
}

func (r *rig) setPod(uid string, account cluster.Account, cores int64, outcome state.Outcome) {
	pod := &cluster.Pod{UID: uid, Name: uid, Managed: true, Requests: resources.List{{Name: resources.CPU, Value: cores * 1000}}}
	var attempt any = &state.Attempt{ID: r.sequence, Outcome: outcome, Account: account}
	if outcome == "" {
		pod.Node, pod.ChargedTo, attempt = "node", &account, nil
	}
	r.send(state.KindPod, uid, pod)
	r.send(state.KindAttempt, uid, attempt)
}

// recounted goes through every pod, as the census must not.
func (r *rig) recounted(limit schemas.Limit) (share state.Share, users int, denied bool) {
	active := map[string]bool{}
	for s, value := range r.stream {
		pod, isPod := value.(*cluster.Pod)
		if !isPod {
			continue
		}
		account := pod.ChargedTo
		attempt, _ := r.stream[subject{state.KindAttempt, s.key}].(*state.Attempt)
		if account == nil {
			account = &attempt.Account
		}
		if !strings.HasPrefix(account.Queue+".", limit.Queue+".") || limit.User != "" && limit.User != account.User || limit.Group != "" && len(account.Groups) == 0 {
			continue
		}
		grant, _ := r.stream[subject{state.KindGrant, s.key}].(*state.Grant)
		denied = denied || grant != nil && grant.Limit == limit
		switch {
		case pod.Node != "":
			share.Running, share.Used, active[account.User] = share.Running+1, share.Used.Plus(pod.Requests), true
		case attempt.Outcome == state.Placing:
			share.Used = share.Used.Plus(pod.Requests)
		case grant != nil && grant.Decision == state.Granted:
			share.Waiting, share.Grants, share.Granted = share.Waiting+1, share.Grants+1, share.Granted.Plus(pod.Requests)
		default:
			share.Waiting++
		}
	}
	return share, len(active), denied
}

func TestStatusesMatchARecount(t *testing.T) {
	users := []string{"ada", "bob/../\x1b[2J", "*.>"}
	limits := []schemas.Limit{{Queue: "root.lab", Group: "team"}}
	for _, user := range users {
		limits = append(limits, schemas.Limit{Queue: "root.lab", User: user})
	}
	denials := map[schemas.Limit]bool{}
	for seed := range uint64(20) {
		random, r := rand.New(rand.NewPCG(seed, 0)), newRig(t)
		for round := range 60 {
			uid := fmt.Sprint("p", random.IntN(12))
			account := cluster.Account{Queue: []string{"root.lab.x", "root.lab.dynamic"}[random.IntN(2)], User: users[random.IntN(3)]}
			if random.IntN(2) == 0 {
				account.Groups = []string{"team"}
			}
			switch attempt, _ := r.stream[subject{state.KindAttempt, uid}].(*state.Attempt); {
			case attempt != nil && attempt.Outcome == state.Placing:
				r.setPod(uid, attempt.Account, r.stream[subject{state.KindPod, uid}].(*cluster.Pod).Requests[0].Value/1000, "")
			case random.IntN(4) == 0:
				r.send(state.KindPod, uid, nil)
				r.send(state.KindAttempt, uid, nil)
			default:
				r.setPod(uid, account, 1+random.Int64N(3), []state.Outcome{"", state.Placing, state.Waiting, state.Waiting, state.Blocked}[random.IntN(5)])
			}
			if round == 30 {
				r.send(state.KindConfig, state.Only, &state.Config{Version: "2", Queues: []byte(limitedQueues)})
			}
			r.after(time.Second)
			for _, name := range []string{"root", "root.idle", "root.lab", "root.lab.x", "root.lab.dynamic"} {
				want, active, _ := r.recounted(schemas.Limit{Queue: name})
				status, published := r.stream[subject{state.KindQueue, name}].(*state.QueueStatus)
				require.Equal(t, name != "root.lab.dynamic" || want.Waiting+len(want.Used) > 0, published, "seed %d: %s", seed, name)
				if published {
					require.Equal(t, []any{want, active}, []any{status.Share, status.ActiveUsers}, "seed %d: %s", seed, name)
				}
			}
			for _, limit := range limits {
				want, _, denied := r.recounted(limit)
				status, published := r.stream[subject{state.KindLimit, state.LimitKey(limit)}].(*state.LimitStatus)
				require.Equal(t, denied, published, "seed %d: %s", seed, limit)
				if published {
					denials[limit] = true
					require.Equal(t, want, status.Share, "seed %d: %s", seed, limit)
				}
			}
		}
		r.restart()
		for s, value := range r.stream {
			r.apply(state.Record{Kind: s.kind, Key: s.key, Value: value})
		}
		for _, record := range r.after(time.Second).Records {
			require.Equal(t, state.KindLimit, record.Kind, "seed %d: a successor adopts the queues' records", seed)
		}
	}
	assert.Len(t, denials, len(limits), "each limit denied someone")
}

func TestTheLargestHoldersAreNamedAtMostOnceASecond(t *testing.T) {
	r := newRig(t)
	r.after(0)
	for i := range int64(8) {
		r.setPod(fmt.Sprint("p", i), cluster.Account{Queue: "root.lab.x", User: fmt.Sprint("u", i)}, 1+i/2, "")
	}
	r.setPod("next", cluster.Account{Queue: "root.lab.x", User: "u7"}, 2, state.Waiting)
	early := r.after(time.Second / 2)
	assert.Empty(t, early.Records)
	assert.Equal(t, r.now.Add(time.Second/2), early.Next)
	r.after(time.Second / 2)
	lab := r.stream[subject{state.KindQueue, "root.lab"}].(*state.QueueStatus)
	var holders []string
	for _, holder := range lab.Holders {
		holders = append(holders, holder.User)
	}
	assert.Equal(t, []any{8, []string{"u6", "u7", "u4", "u5", "u2"}, "30 cpu"}, []any{lab.Users, holders, lab.Max.String()})
	limit := r.stream[subject{state.KindLimit, state.LimitKey(schemas.Limit{Queue: "root.lab", User: "u7"})}].(*state.LimitStatus)
	assert.Equal(t, []schemas.Pod{{Name: "p7", UID: "p7"}}, limit.Pods)
	r.setPod("p0", cluster.Account{Queue: "root.lab.x", User: "u0"}, 1, "")
	assert.Empty(t, r.after(time.Second).Records, "nothing changed")
}

func TestUsageIsSampledOnChangeAndOnceAMinute(t *testing.T) {
	r := newRig(t)
	for name, labels := range map[string]map[string]string{"a": {"node.kubernetes.io/instance-type": "m5", "pool": "nb"}, "b": {"pool": "nb"}, "c": nil} {
		r.send(state.KindNode, name, &cluster.Node{Name: name, Labels: labels, Allocatable: resources.List{{Name: resources.CPU, Value: 1500}}})
	}
	sampleAfter := func(wait time.Duration) schemas.Data {
		for _, event := range r.after(wait).Announcements {
			if sample, is := event.Data.(schemas.UsageSampled); is {
				return sample
			}
		}
		return nil
	}
	assert.Equal(t, schemas.UsageSampled{Cores: map[string]float64{"m5": 1.5, "nb": 1.5, "other": 1.5}}, sampleAfter(0))
	r.setPod("one", cluster.Account{Queue: "root.idle", User: "ada"}, 1, "")
	r.setPod("two", cluster.Account{Queue: "root.lab.x", User: "ada"}, 1, "")
	r.send(state.KindNode, "c", nil)
	want := schemas.UsageSampled{ActiveUsers: 1, Cores: map[string]float64{"m5": 1.5, "nb": 1.5}}
	assert.Nil(t, sampleAfter(4*time.Second))
	assert.Equal(t, want, sampleAfter(time.Second))
	assert.Nil(t, sampleAfter(59*time.Second))
	assert.Equal(t, want, sampleAfter(time.Second))
}
