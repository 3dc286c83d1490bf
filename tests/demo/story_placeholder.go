package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

var thePlaceholder = story{
	title: "The placeholder that would not move",
	premise: `A JupyterHub keeps three placeholder pods, which are meant to give way to users. Their priority is 5
and the users' is 0, so by priority they never would. Its eight nodes of 2 cores are full.`,
	fixedSize: true,
	play: func(s *stage) {
		const nodes, placeholders = 8, 3
		class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "jhub-user-placeholder-priority"}, Value: 5}
		ofHub := func(pod *lab.PodBuilder) *lab.PodBuilder {
			return pod.In(lab.HubNamespace).Label("release", "jhub").Request(corev1.ResourceMemory, "1Gi")
		}
		s.create(lab.Raw(class))
		for seat := range 2 * nodes {
			node := fmt.Sprint("node-", seat/2+1)
			if seat%2 == 0 {
				s.create(lab.Node(node).CPU(2))
			}
			pod := lab.Server(fmt.Sprint("user", seat))
			if n := 2*nodes - 1 - seat; n < placeholders {
				pod = lab.Pod(fmt.Sprint("user-placeholder-", n)).Label("component", "user-placeholder")
				pod.Spec.PriorityClassName = class.Name
			}
			// Admission refuses a pod until it has seen its class.
			s.until(func() error { return s.cluster.Create(s.ctx, ofHub(pod).On(node)) })
		}

		s.say("Ada logs in.")
		ada := ofHub(lab.Server("ada"))
		s.create(ada)
		waited := s.awaitPlaced(ada.Name)
		awaitEvent(s, "a placeholder gave way", func(victim schemas.AskPreempted) bool { return victim.Cause == schemas.PreemptedAsPlaceholder })
		s.requireNeverMarked(ada.Name)
		s.say("She had a placeholder's seat after %.2f s, and never asked for a node. The mistake is still worth fixing:", waited)
		s.tidemark(1, "doctor", "placeholder-priority-inverted")
	},
}
