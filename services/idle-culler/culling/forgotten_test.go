package culling

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func TestAPodThatTheHubHasForgottenIsPointedOut(t *testing.T) {
	r := newRig(t, "timeout: 9h")
	r.add("ada", ReachDirect, 0)
	pod := func(name, user, server string) *cluster.Pod {
		return &cluster.Pod{UID: name, Namespace: "hub", Name: name, Node: "n1", Jupyter: &cluster.Jupyter{User: user, Server: server}}
	}
	pods := []*cluster.Pod{pod("known", "ada", ""), pod("lost", "ada", "gpu"), pod("leaving", "bob", "")}
	account := func() { r.source.Account(pods, r.now) }
	r.run(4*time.Minute, account)
	assert.Empty(t, r.summary.Problems)

	pods = pods[:2]
	r.run(time.Hour, account)
	require.Len(t, r.summary.Problems, 1)
	assert.Equal(t, `culling hub: the hub has forgotten 1 pod, which nothing will stop: lost (user "ada", node n1); `+
		"see that no work is in them, and run kubectl -n hub delete pod lost", r.summary.Problems[0].String())
	assert.Empty(t, r.problems(true))
	require.Len(t, r.notices, 1)
	assert.Equal(t, "lost", r.notices[0].Pod.Name)

	pods = pods[:1]
	r.run(time.Minute, account)
	assert.Zero(t, r.summary.Forgotten)
}
