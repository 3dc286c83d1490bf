package main

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

const gpu = "nvidia.com/gpu"

var theRollout = story{
	title: "The ten-minute rollout",
	premise: `A Deployment of one replica needs a second GPU while it rolls, and each node has one. Here a node boots
in 2 s rather than eleven minutes. The script plays the Deployment's controller.`,
	settings: `pools:
- {name: gpu, nodeSelector: {agentpool: gpunp}, taints: [{key: gpu, effect: NoSchedule}], allocatable: {cpu: 6, ` + gpu + `: 1}, max: 4}`,
	play: func(s *stage) {
		ranker := func(version string) *lab.PodBuilder {
			return lab.Pod("ranker-"+version).Label("app", "ranker").CPU(4).Request(gpu, "1").Select("agentpool", "gpunp").Tolerate("gpu")
		}
		v1, v2, v3 := ranker("v1"), ranker("v2"), ranker("v3")
		s.startLiveCloud(lab.Node("gpu").CPU(6).Offer(gpu, "1").Label("agentpool", "gpunp").Taint("gpu").Pool(4, 2*time.Second))

		s.say("The first version is deployed, and Tidemark times its node.")
		s.create(v1, lab.Raw(&appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: "ranker"},
			Spec: appsv1.DeploymentSpec{
				Selector: &metav1.LabelSelector{MatchLabels: v1.Labels},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: v1.Labels}, Spec: v1.Spec},
			},
		}))
		s.awaitPlaced(v1.Name)
		awaitEvent(s, "the boot was timed", func(pool schemas.PoolChanged) bool { return pool.BootMedianSeconds > 0 })

		s.say("The second version rolls out, with nothing warm.")
		s.create(v2)
		s.showEvent(v2.Name, "NodeDue")
		cold := s.awaitPlaced(v2.Name)
		s.delete(v1)
		s.awaitNodeCount(1)
		s.tidemark(1, "doctor --slow-boot 1s", "pool-slow")

		s.say("For the third version, the pipeline takes that advice while it builds the image.")
		s.tidemark(0, "warm --like deployment/ranker --for 30m --wait", "Warm")
		s.say("The third version rolls out.")
		s.create(v3)
		warm := s.awaitPlaced(v3.Name)
		s.requireNeverMarked(v3.Name)
		s.say("The new pod waited %.2f s for a cold node, and %.2f s for a warm seat.", cold, warm)
	},
}
