package snapshot

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func TestListsArePagedAndBounded(t *testing.T) {
	read := func(pages int, last error) (names []string, err error) {
		err = each(t.Context(), func(ctx context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
			_, bounded := ctx.Deadline()
			require.True(t, bounded && options.Limit == pageSize)
			at, _ := strconv.Atoi(options.Continue)
			list := &corev1.NodeList{Items: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(at)}}}}
			if at+1 == pages {
				return list, last
			}
			list.Continue = strconv.Itoa(at + 1)
			return list, nil
		}, "", func(node *corev1.Node) { names = append(names, node.Name) })
		return names, err
	}
	names, err := read(3, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"0", "1", "2"}, names)
	_, err = read(3, errors.New("expired"))
	require.ErrorContains(t, err, "expired")
	_, err = read(maxPages+1, nil)
	require.ErrorContains(t, err, "more than 500000")
}

func TestOnlyPlainSettingsAreRead(t *testing.T) {
	for text, want := range map[string]int32{
		"c.KubeSpawner.start_timeout = 900":                             900,
		"\ufeffc.Spawner.start_timeout=600  # ten minutes\r\nx = 1\r\n": 600,
		"c.Spawner.start_timeout = 1\nc.Spawner.start_timeout = 2\n":    2,
		"jupyterhub\n--Spawner.start_timeout\n450\n--debug":             450,
		"# c.Spawner.start_timeout = 900":                               0,
		"if gpu:\n    c.Spawner.start_timeout = 900":                    0,
		"c.Spawner.start_timeout = 15 * 60":                             0,
		"c.Spawner.start_timeout = 99999999999999999999999999999999999": 0,
	} {
		w := &Workload{Settings: map[Setting]Value{}}
		w.scan(text, "a file")
		assert.Equal(t, want, w.Settings[StartTimeout].Number, text)
	}
}

func TestNodesThatNothingDescribesFormPoolsByLabelOrTaint(t *testing.T) {
	reserved := corev1.Taint{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}
	gke := map[string]string{"cloud.google.com/gke-nodepool": "users"}
	s := New("home", time.Now())
	s.Nodes = []*cluster.Node{
		{Name: "a", Labels: gke, Taints: []corev1.Taint{reserved, {Key: "repair", Effect: corev1.TaintEffectNoSchedule}}},
		{Name: "b", Labels: gke, Taints: []corev1.Taint{reserved}},
		{Name: "c", Taints: []corev1.Taint{reserved}},
		{Name: "d", Taints: []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}, Cordoned: true},
		{Name: "e"},
	}
	sizes := map[string]int{}
	found := s.Pools()
	for _, pool := range found {
		sizes[pool.Name] = len(pool.Nodes)
	}
	assert.Equal(t, map[string]int{"(reserved:NoSchedule)": 1, "(unnamed)": 2, "users": 2}, sizes)
	assert.Equal(t, []corev1.Taint{reserved}, found[2].Template.Taints)
}
