package observing

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
)

// Package drafting's tests drive an Observer through whole histories.

func TestNothingIsHeldOfWhatIsGone(t *testing.T) {
	o, now := New(Options{GroupOf: func(*cluster.Node) journal.Group { return journal.Group{} }}), time.Now()
	list := func() {
		o.BeginList()
		o.EndList(now)
	}
	o.Start(now)
	list()
	for i := range 12 {
		now = now.Add(time.Minute)
		meta := metav1.ObjectMeta{Name: fmt.Sprint(i), UID: types.UID(fmt.Sprint(i)), CreationTimestamp: metav1.NewTime(now)}
		node, pod := &corev1.Node{ObjectMeta: meta}, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: meta.Name}}
		pod.UID += "-pod"
		o.Node(node, false, now)
		o.Pod(pod, false, now)
		if i%2 == 0 {
			pod.Status.Phase = corev1.PodFailed
			o.Pod(pod, false, now)
		}
		switch i % 3 {
		case 0:
			list()
		case 1:
			o.Node(node, true, now)
			pod.Spec.Containers = []corev1.Container{{}}
			o.Pod(pod, false, now)
			fallthrough
		default:
			o.Pod(pod, true, now)
			o.Node(node, true, now)
		}
		assert.NotEmpty(t, o.Take())
		assert.Zero(t, len(o.pods)+len(o.nodes)+len(o.used)+len(o.entries), i)
	}
}
