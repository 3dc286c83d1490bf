package devices

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func likeGPUs(node string, count int) *cluster.ResourceSlice {
	listed := make([]resourcev1.Device, count)
	for i := range listed {
		listed[i] = gpu("a100", int64(i%2))
	}
	return sliceOf(node, listed...)
}

// costly takes some ten thousand steps of CEL before it reads the attribute.
func costly(attribute, value string) string {
	list := "[" + strings.Repeat("1,", 24) + "1]"
	return fmt.Sprintf(`%s.all(a, %[1]s.all(b, %[1]s.all(c, a == c))) && device.attributes[%q].%s == %q`, list, driver, attribute, value)
}

func (r *rig) demand(requests ...resourcev1.DeviceRequest) *Demand {
	return r.DemandOf(r.addPod(resourcev1.DeviceClaim{Requests: requests}))
}

func TestACostlySelectorIsEvaluatedALittleInEachStep(t *testing.T) {
	r := newRig()
	node := r.addNode(likeGPUs("n", 6))
	slow, quick := r.demand(request("any", 1, costly("uuid", "ngpu5"))), r.demand(request("any", 1, expressions[0]))

	require.False(t, r.Fits(slow, node, PastPlaceholders))
	assert.True(t, r.Undecided(slow))
	assert.True(t, r.Fits(quick, node, PastPlaceholders), "another demand does not wait for it")

	began := r.now
	fits, steps := r.decide(slow, node)
	assert.True(t, fits)
	assert.GreaterOrEqual(t, steps, 3)
	assert.True(t, r.now.After(began), "it rests between its turns")
}

func TestANamespaceWhoseTurnOverranRestsLongerThanOthers(t *testing.T) {
	const long = 10 * turnWork
	p, now := newPacing(), time.Unix(2e9, 0)
	slow, other := &Demand{Key: "slow", namespace: "a"}, &Demand{Key: "other", namespace: "b"}
	require.True(t, p.allows(slow, long, now))
	p.spend(slow.Key, long)
	require.False(t, p.allows(slow, long, now))
	require.False(t, p.allows(other, turnWork, now))
	require.Empty(t, p.step(now))

	assert.Equal(t, 400*time.Millisecond, p.next(now).Sub(now))
	assert.Equal(t, other.Key, p.step(p.next(now)))
	later := now.Add(time.Second)
	assert.Empty(t, p.step(later))
	assert.Equal(t, 2700*time.Millisecond, p.next(later).Sub(now))
	assert.Equal(t, slow.Key, p.step(p.next(later)))
}

func TestASelectorIsEvaluatedOnceForEachModel(t *testing.T) {
	r := newRig()
	nodes := []*cluster.Node{r.addNode(likeGPUs("n", 8)), r.addNode(likeGPUs("m", 8))}
	d := r.demand(request("any", 8, costly("model", "a100")))
	for _, node := range nodes {
		fits, _ := r.decide(d, node)
		assert.True(t, fits)
	}
	assert.Len(t, d.wants[0].spec.requests[0][0].selectors[0].answers, 1)
}

func TestAHopelessSearchIsCutShortAndRemembered(t *testing.T) {
	r := newRig()
	node := r.addNode(likeGPUs("n", 30))
	// Each socket has fifteen devices, and they can be tried in thousands of ways.
	d := r.DemandOf(r.addPod(resourcev1.DeviceClaim{
		Requests:    []resourcev1.DeviceRequest{request("any", 16)},
		Constraints: []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName(driver + "/socket"))}},
	}))
	fits, _ := r.decide(d, node)
	require.False(t, fits)
	require.Len(t, r.searches, 1, "it was a long search")
	r.Advance(r.now)
	assert.False(t, r.Fits(d, node, PastPlaceholders))
	assert.False(t, r.Undecided(d), "it is not searched again")
}

func TestASelectorThatFailsIsNamed(t *testing.T) {
	r := newRig()
	node := r.addNode(likeGPUs("n", 1))
	d := r.demand(request("any", 1, `device.attributes["gpu.example.com"].family == "a100"`))
	assert.False(t, r.Fits(d, node, PastPlaceholders))
	assert.Contains(t, r.Failure(d), "no such key: family")
	assert.Contains(t, r.demand(request("any", 1, `device.attributes[`)).Obstacle, "cannot be compiled")
}

// hopeless has more ways to fail than a search may try, on the thirty devices of likeGPUs.
func (r *rig) hopeless() *Demand {
	second := request("any", 15)
	second.Name = "more"
	return r.demand(request("any", 16), second)
}

func TestASearchIsRememberedWhileOtherNodesChange(t *testing.T) {
	r := newRig()
	node := r.addNode(likeGPUs("n", 30))
	d := r.hopeless()
	r.decide(d, node)
	r.addNode(likeGPUs("m", 1))
	node = r.SetNode("n", &cluster.Node{Name: "n"})
	assert.False(t, r.Fits(d, node, PastPlaceholders))
	assert.False(t, r.Undecided(d))
}

func TestALongSearchOfNodesToComeTakesNoTurn(t *testing.T) {
	r := newRig()
	r.Advance(r.now)
	d, draft := r.hopeless(), &cluster.Node{Name: "new", Slices: []*cluster.ResourceSlice{likeGPUs("n", 30)}}
	r.Fits(d, draft, Drafted)
	r.Fits(d, draft, Drafted)
	assert.False(t, r.Undecided(d), "it would be searched afresh in each turn, for ever")
}

func TestManyCostlyDemandsDoNotHoldUpAModestOne(t *testing.T) {
	for _, namespace := range []string{"default", "other"} {
		r := newRig()
		node, large := r.addNode(likeGPUs("n", 100)), map[string]*Demand{}
		for i := range 10 {
			d := r.demand(request("any", 1, costly("uuid", fmt.Sprint("none", i))))
			large[d.Key] = d
			r.Fits(d, node, PastPlaceholders)
		}
		turnsUntil := func(done func(resumed string) bool) (turns int) {
			for {
				r.now = r.Next()
				_, resumed := r.Advance(r.now)
				if d := large[resumed]; d != nil {
					r.Fits(d, node, PastPlaceholders)
					turns++
				}
				if done(resumed) {
					return turns
				}
			}
		}
		if namespace == "default" {
			// Among its own, it goes ahead of those that have had a turn.
			for range large {
				turnsUntil(func(resumed string) bool { return resumed != "" })
			}
		}
		modest := r.demand(request("any", 1, costly("model", "a100")))
		modest.namespace = namespace
		require.False(t, r.Fits(modest, node, PastPlaceholders))
		assert.LessOrEqual(t, turnsUntil(func(resumed string) bool { return resumed == modest.Key }), 1, namespace)
	}
}
