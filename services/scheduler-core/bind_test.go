package core

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

func TestABindNeverTakesAnnotationsPastTheirLimit(t *testing.T) {
	keysAt := func(size int) map[string]string {
		pod := &corev1.Pod{Spec: corev1.PodSpec{SchedulerName: cluster.SchedulerName}}
		pod.Annotations = map[string]string{"a": strings.Repeat("x", size-1)}
		added := annotationsOf(scheduling.Bind{Account: cluster.Account{Queue: "root.a"}, DoNotDisrupt: true, AnnotationBytes: trim.Pod(pod).AnnotationBytes})
		maps.Copy(pod.Annotations, added)
		assert.NoError(t, validation.ValidateAnnotationsSize(pod.Annotations))
		return added
	}
	const limit = validation.TotalAnnotationSizeLimitB
	assert.Contains(t, keysAt(limit-1000), cluster.ChargedQueueAnnotation)
	assert.Equal(t, map[string]string{cluster.DoNotDisruptAnnotation: "true"}, keysAt(limit-50))
	assert.Empty(t, keysAt(limit))
}
