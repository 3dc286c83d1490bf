package main

import (
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

func gpuNode(name string) *lab.NodeBuilder { return lab.Node(name).CPU(8).Offer(gpu, "4") }

func gpuPod(name string) *lab.PodBuilder {
	return lab.Pod(name).Request(gpu, "1").Queue("root.research")
}

func eightGPUJob(name string) []lab.Builder {
	return gpuPod(name).Label(cluster.GangLabel, name).Annotate(cluster.GangSizeAnnotation, "8").Copies(8)
}

var theJob = story{
	title: "The job that never starts",
	premise: `A job of eight pods is of use only once all of them run. The cluster has two nodes of 4 GPUs, and each pod takes
one GPU and one core. Here a job reserves after a second at the head of the line, rather than ten minutes.`,
	quotas:   map[string]int{"research": 12, "other": 12},
	settings: "{signal: {enabled: false}, reservation: {after: 1s}}",
	nodes:    []lab.Builder{gpuNode("gpu-a"), gpuNode("gpu-b")},
	play: func(s *stage) {
		end := func(pods []lab.Builder) {
			for _, pod := range pods {
				s.delete(pod.(*lab.PodBuilder))
			}
		}
		small, later := gpuPod("small").Queue("root.other").Copies(8), gpuPod("later").Queue("root.other").Copies(4)
		s.say("Small jobs fill the cluster. The large job arrives, and more small ones after it.")
		s.create(small...)
		s.await(lab.Tally{lab.Bound: 8})
		s.create(eightGPUJob("train")...)
		s.create(later...)
		s.awaitMessage("later-1", "kept for")
		s.await(lab.Tally{lab.Bound: 8, lab.AutoscalingDisabled: 12})

		s.say("Half of the small jobs end. Their GPUs go neither to the later ones nor to half of the large job.")
		end(small[:4])
		s.await(lab.Tally{lab.Bound: 4, lab.AutoscalingDisabled: 12})
		s.showCondition("later-1")
		s.tidemark(0, "gangs train", "Waiting")

		s.say("The other half end.")
		end(small[4:])
		s.awaitPlaced("train-8")
		s.await(lab.Tally{lab.Bound: 8, lab.AutoscalingDisabled: 4})

		s.say("The later jobs are cancelled.")
		end(later)
		s.await(lab.Tally{lab.Bound: 8})

		s.say("The cluster gets an autoscaler, and a second large job arrives. Its queue has quota for half of it, so no node is bought.")
		s.configure("signal: {enabled: true}")
		s.startCloud(gpuNode("bought").Pool(4, time.Second))
		s.create(eightGPUJob("tune")...)
		s.await(lab.Tally{lab.Bound: 8, lab.QuotaExceeded: 8})
		s.requireNeverMarked("tune-1")

		s.say("The quota is raised, and both of its nodes are bought.")
		s.story.quotas = map[string]int{"research": 16, "other": 12}
		s.configure("signal: {enabled: true}")
		s.await(lab.Tally{lab.Bound: 8, lab.Marked: 8})
		s.awaitNodes()
		s.await(lab.Tally{lab.Bound: 16})
		s.awaitNodeCount(2)
	},
}

// awaitMessage waits until one of a pod's conditions has the words.
func (s *stage) awaitMessage(name, words string) {
	s.until(func() error {
		for _, pod := range s.cluster.Pods() {
			if pod.Name == name && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return strings.Contains(c.Message, words) }) {
				return nil
			}
		}
		return errors.New("pod " + name + " does not say " + words)
	})
}
