package trim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func TestAPodEndsWhenItBestTells(t *testing.T) {
	second := func(n int64) metav1.Time { return metav1.Unix(1_000_000+n, 0) }
	ended := func(at metav1.Time) corev1.ContainerStatus {
		return corev1.ContainerStatus{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: at}}}
	}
	failed := func(containers ...corev1.ContainerStatus) corev1.PodStatus {
		bound := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: second(10)}
		return corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: containers, Conditions: []corev1.PodCondition{bound}}
	}
	for name, c := range map[string]struct {
		status   corev1.PodStatus
		deadline *metav1.Time
		want     float64
	}{
		"with its last container":          {failed(ended(second(20)), ended(second(30))), new(second(90)), 30.5},
		"lost with its node":               {failed(ended(second(20)), ended(metav1.Time{})), nil, 50.5},
		"refused by the kubelet":           {failed(), nil, 50.5},
		"by a kubelet whose clock is fast": {failed(ended(second(130))), nil, 100},
		"by a kubelet whose clock is slow": {failed(ended(second(-300))), nil, 10.5},
		"deleted just now":                 {corev1.PodStatus{}, new(second(99)), 100},
		"deleted within its grace":         {corev1.PodStatus{}, new(second(120)), 100},
		"deleted a while ago":              {corev1.PodStatus{}, new(second(60)), 60.5},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{SchedulerName: cluster.SchedulerName, NodeName: "n"}, Status: c.status, ObjectMeta: metav1.ObjectMeta{
			CreationTimestamp: second(0), DeletionTimestamp: c.deadline, ManagedFields: []metav1.ManagedFieldsEntry{{Subresource: "status", Time: new(second(50))}, {Time: new(second(70))}},
		}}
		assert.Equal(t, time.Duration(c.want*float64(time.Second)), Ending("home", pod, true, second(100).Time).Ended.Sub(second(0).Time), name)
	}
}
