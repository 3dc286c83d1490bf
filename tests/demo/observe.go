package main

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

// narrate runs a step that only makes sense with Tidemark on stage, once the timeline is up to date.
func (s *stage) narrate(step func() error) {
	if s.timeline != nil {
		s.do(func() error {
			s.timeline.flush(s.cloud)
			return step()
		})
	}
}

// awaitEvent waits for a public event, and returns the first that matches.
func awaitEvent[T schemas.Data](s *stage, what string, matches func(T) bool) (found T) {
	if s.timeline == nil {
		return found
	}
	s.until(func() error {
		for _, event := range eventsOf[T](s.timeline) {
			if matches(event.data) {
				found = event.data
				return nil
			}
		}
		return fmt.Errorf("no event says that %s (the pods are %v)", what, s.cluster.Tally())
	})
	return found
}

func (s *stage) awaitPool(name string) {
	awaitEvent(s, "pool "+name+" is known", func(pool schemas.PoolChanged) bool { return pool.Pool == name })
}

// awaitPlaced returns how long a pod waited, as its event gives it.
func (s *stage) awaitPlaced(pod string) (seconds float64) {
	placed := awaitEvent(s, pod+" was placed", func(placed schemas.AskPlaced) bool { return placed.Pod.Name == pod })
	s.until(func() error {
		if state := s.cluster.State(pod); state != lab.Bound {
			return fmt.Errorf("pod %s is %q", pod, state)
		}
		return nil
	})
	return placed.WaitedSeconds
}

// awaitNodeCount waits until the autoscaler has left exactly this many nodes.
func (s *stage) awaitNodeCount(want int) {
	s.until(func() error {
		if got := len(s.cloud.Nodes(lab.Joined)) - len(s.cloud.Nodes(lab.Removed)); got != want {
			return fmt.Errorf("the pool has %d nodes, not %d", got, want)
		}
		return nil
	})
}

// requireHistory fails the story unless a pod has been in exactly these states.
func (s *stage) requireHistory(pod string, want ...lab.State) {
	s.narrate(func() error {
		if got := s.cluster.History(pod); !slices.Equal(got, want) {
			return fmt.Errorf("pod %s went through %v, not %v", pod, got, want)
		}
		return nil
	})
}

func (s *stage) requireNeverMarked(pod string) {
	s.narrate(func() error {
		if got := s.cluster.History(pod); slices.Contains(got, lab.Marked) {
			return fmt.Errorf("pod %s asked for a node: it went through %v", pod, got)
		}
		return nil
	})
}

func (s *stage) showCondition(name string) {
	s.narrate(func() error {
		for _, pod := range s.cluster.Pods() {
			at := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
			if pod.Name == name && at >= 0 {
				s.timeline.note("(condition)", name+": "+pod.Status.Conditions[at].Message)
				return nil
			}
		}
		return fmt.Errorf("pod %s has no condition", name)
	})
}

// showEvent waits for a pod's Kubernetes Event.
func (s *stage) showEvent(pod, reason string) {
	var message string
	s.until(func() error {
		selector := metav1.ListOptions{FieldSelector: "reason=" + reason + ",involvedObject.name=" + pod}
		events, err := s.cluster.Client.CoreV1().Events(metav1.NamespaceDefault).List(s.ctx, selector)
		if err != nil || len(events.Items) == 0 {
			return errors.Join(err, fmt.Errorf("pod %s has no Event %s", pod, reason))
		}
		message = events.Items[0].Message
		return nil
	})
	s.narrate(func() error {
		s.timeline.note("(Event "+reason+")", pod+": "+message)
		return nil
	})
}

// tidemark runs the CLI as the cluster's administrator. The story fails unless it exits with
// the status and prints the phrases, however they are spaced.
func (s *stage) tidemark(status int, arguments string, phrases ...string) {
	s.narrate(func() error {
		program, err := lab.Binary(s.ctx, "tidemark")
		if err != nil {
			return err
		}
		kubeconfig, err := s.cluster.Kubeconfig(lab.Admin)
		if err != nil {
			return err
		}
		s.timeline.printf("\n  $ tidemark %s\n", arguments)
		command := exec.CommandContext(s.ctx, program, strings.Fields(arguments)...)
		command.Env = []string{"KUBECONFIG=" + kubeconfig, "TIDEMARK_SERVER=" + s.up.URL, "GORACE=atexit_sleep_ms=0"}
		output, err := command.CombinedOutput()
		for line := range strings.Lines(string(output)) {
			s.timeline.printf("  | %s", line)
		}
		text := strings.Join(strings.Fields(string(output)), " ")
		if command.ProcessState.ExitCode() != status || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text, phrase) }) {
			return errors.Join(fmt.Errorf("tidemark %s did not exit with %d and say %q", arguments, status, phrases), err)
		}
		return nil
	})
}
