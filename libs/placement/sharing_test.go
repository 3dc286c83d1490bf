package placement

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func indexed(namespace, job string, index int) *cluster.Pod {
	return &cluster.Pod{Namespace: namespace, Labels: cluster.LabelsOf(map[string]string{"job": job, "index": fmt.Sprint(index)})}
}

func avoidingLabel(key, value string) *cluster.Pod {
	return withTerms(nil, []cluster.PodTerm{{Selector: withLabel(key, value), TopologyKey: host}})
}

func TestPodsShareAShapeUntilASelectorTellsThemApart(t *testing.T) {
	for name, arrive := range map[string]func(*rig, *cluster.Pod){
		"on a node": func(r *rig, pod *cluster.Pod) { r.Add(pod, "a1") },
		"nominated": func(r *rig, pod *cluster.Pod) {
			pod.Nominated = "a1"
			r.Nominate(pod)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			shape := r.AcquireShared(indexed("ns", "a", 0))
			require.True(t, shape == r.AcquireShared(indexed("ns", "a", 1)))
			own, elsewhere := r.Acquire(indexed("ns", "a", 0)), r.AcquireShared(indexed("other", "a", 1))
			without := r.AcquireShared(&cluster.Pod{Namespace: "ns", Labels: "job=b,", Priority: 1})

			arrive(r, avoidingLabel("index", "1"))
			assert.Nil(t, r.Find(shape), "it would be placed on a sibling's labels")
			require.True(t, assert.ObjectsAreEqual([]*Shape{shape}, r.TakeSplit()))
			assert.Empty(t, r.TakeSplit())

			first, second := r.AcquireShared(indexed("ns", "a", 0)), r.AcquireShared(indexed("ns", "a", 1))
			r.Release(shape)
			r.Release(shape)
			for shape, node := range map[*Shape]string{first: "a1", second: "a2", own: "a1", elsewhere: "a1", without: "a1"} {
				assert.Equal(t, node, nameOf(r.Find(shape)))
			}
			assert.True(t, second == r.AcquireShared(indexed("ns", "b", 1)), "no selector reads the job")
		})
	}
}

func TestReleasingASplitShapeLeavesItsSuccessorShared(t *testing.T) {
	r, bare := newRig(t), &cluster.Pod{Namespace: "ns"}
	old := r.AcquireShared(indexed("ns", "a", 0))
	r.Add(avoidingLabel("index", "1"), "a1")
	successor := r.AcquireShared(bare)
	r.Release(old)
	assert.Empty(t, r.TakeSplit(), "it is no longer in use")
	assert.True(t, successor != old && successor == r.AcquireShared(bare))
}

func TestPlacingAPodDoesNotSplitItsSiblings(t *testing.T) {
	r := newRig(t)
	pods := times(2, func(i int) *cluster.Pod {
		pod := indexed("ns", "a", i)
		pod.Constraints = avoidingLabel("job", "a").Constraints
		return pod
	})
	shape := r.AcquireShared(pods[0])
	r.Add(pods[0], "a1")
	assert.Empty(t, r.TakeSplit())
	assert.True(t, shape == r.AcquireShared(pods[1]))
	assert.Equal(t, "a2", nameOf(r.Find(shape)))

	r.Remove(pods[0], "a1")
	assert.Empty(t, r.sharing.read)
}

func TestALongLivedShapeRemembersFewKeys(t *testing.T) {
	r := newRig(t)
	shape := r.AcquireShared(&cluster.Pod{Namespace: "ns"})
	for _, key := range numbered("k", 2*maxIdleRefs) {
		r.Release(r.AcquireShared(&cluster.Pod{Namespace: "ns", Labels: cluster.LabelsOf(map[string]string{key: "v"})}))
	}
	assert.Equal(t, maxOmissions, len(shape.omissions))
}
