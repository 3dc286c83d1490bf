package doctor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

func linesToCopy(report Report) string {
	var lines []string
	for _, finding := range report.Findings {
		for _, step := range finding.Fix {
			lines = append(lines, step.Lines...)
		}
	}
	return strings.Join(lines, "\n")
}

func TestATenantCannotHaveAnotherClassDeleted(t *testing.T) {
	const victim = "uni-user-placeholder-priority"
	for _, test := range []struct{ class, release, madeIn string }{
		{"tidemark-system", "tidemark", ""}, {"tidemark-system", "", ""}, {victim, "uni", ""}, {victim, "uni", "uni"}, {victim, "mine", ""},
	} {
		for _, oneNamespace := range []bool{false, true} {
			s := fixedCampus().snapshot(t)
			s.Classes[2].ReleaseNamespace = test.madeIn
			s.Classes = append(s.Classes, snapshot.PriorityClass{Name: "tidemark-system", Labels: map[string]string{"release": "tidemark"}, Value: 1e9})
			if oneNamespace {
				s.Pods, s.Workloads, s.Unread[snapshot.OtherNamespaces] = nil, nil, "not asked for"
			}
			seat := newPod("tenant", "seat", "", map[string]string{"component": "user-placeholder", "release": test.release})
			user := newPod("tenant", "user", "", map[string]string{"component": "singleuser-server", "release": test.release})
			seat.Spec.PriorityClassName, user.Spec.Priority = test.class, new(int32(-10))
			add(s, seat)
			add(s, user)
			report := Examine(s, Options{})
			require.Contains(t, codesOf(report), PriorityInverted, test)
			assert.NotContains(t, linesToCopy(report), "delete priorityclass", test)
		}
	}
}

func TestALabelCannotPointADeletionAtOtherPods(t *testing.T) {
	for _, claimed := range []map[string]string{
		{"component": "user-placeholder", "app.kubernetes.io/instance": "mine", "release": "uni"},
		{"app.kubernetes.io/component": "user-placeholder", "app.kubernetes.io/instance": "mine", "component": "web", "release": "uni"},
	} {
		s := fixedCampus().snapshot(t)
		add(s, newPod("uni", "seat", "", claimed))
		lines := linesToCopy(Examine(s, Options{}))
		assert.Contains(t, lines, "app.kubernetes.io/instance=mine")
		assert.NotContains(t, lines, "release=uni")
	}

	c := fixedCampus()
	faults[PriorityStale](c)
	s := c.snapshot(t)
	add(s, newPod("uni", "other", "", map[string]string{"component": "user-placeholder", "app.kubernetes.io/instance": "other", "release": "uni"}))
	assert.Contains(t, linesToCopy(Examine(s, Options{})), "kubectl -n uni delete pods user-placeholder-0 user-placeholder-1 user-placeholder-2")
}

func TestATenantCannotPoseAsTheAutoscaler(t *testing.T) {
	s := fixedCampus().snapshot(t)
	poser := newPod("tenant", "scaler", "", nil)
	poser.Spec.Containers[0].Command = []string{"./cluster-autoscaler", "--expendable-pods-priority-cutoff=999999"}
	addWorkload(s, "deployment", 1, poser)
	report := Examine(s, Options{})
	assert.Empty(t, report.Findings)
	assert.Contains(t, fmt.Sprint(report.Notes), "deployment/scaler in tenant is not used")
}

func TestATenantCannotHaveItsSchedulerRecommended(t *testing.T) {
	s := fixedCampus().snapshot(t)
	pod := newPod("tenant", "p", "lab-0", nil)
	pod.Spec.SchedulerName, pod.Spec.Tolerations = "aaa", chartPlacement.Tolerations
	add(s, pod)
	assert.Equal(t, "schedulerName: SCHEDULER", linesToCopy(Examine(s, Options{})))
}
