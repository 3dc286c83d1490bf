//go:build linux

package containers

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

const (
	arrivalInterval = 2 * time.Second
	// job keeps the scheduler-core binding, through a real controller and the admission policies.
	job = `{apiVersion: batch/v1, kind: Job, metadata: {name: load, namespace: ` + tenants + `}, spec: {
		parallelism: 2, completions: 100000, template: {spec: {schedulerName: tidemark, restartPolicy: Never,
		containers: [{name: main, image: "` + shellImage + `", command: [sleep, "1"], resources: {requests: {cpu: 10m}}}]}}}}`
	upgradeSettings = `
buffers:
  - {name: plain, replicas: 1, requests: {cpu: 10m}}
  - {name: bare, replicas: 1, requests: {cpu: 10m}, images: [` + bareImage + `]}
`
)

func TestUpgradeAndRollbackUnderLoadLoseNoMark(t *testing.T) {
	s := newStory(t)
	s.provideVolume()
	values := []string{"--wait", "--set-file", "config.queues=" + s.write(queues), "--set-file", "config.settings=" + s.write(upgradeSettings)}
	var plainSeat corev1.Pod
	s.step("install the earlier release", func(s story) {
		s.helm(append([]string{"install", "tidemark", s.pack(earlier())}, values...)...)
		plainSeat = s.awaitPods(lab.Namespace, seatsOf("plain"), 1, ready)[0]
		s.awaitSaid("buffers bare -o yaml", "warm: 1")
		// The second would be marked too, if the first one's grant or the quota were forgotten.
		s.create(tenantPod("granted", "60m").Queue("root.small").Select("never", "bought"))
		s.awaitHistory("granted", lab.Marked)
		s.create(tenantPod("denied", "60m").Queue("root.small").Select("never", "bought"))
		s.awaitHistory("denied", lab.QuotaExceeded)
		s.apply(job)
	})
	underLoad := func(name string, to release, change func(story)) {
		s.step(name, func(s story) {
			stop := s.keepArriving(name)
			change(s)
			s.awaitRelease(to)
			s.awaitBinds()
			stop()
			waiting := s.pods(tenants, "story=arrival")
			for _, pod := range waiting {
				s.awaitHistory(pod.Name, lab.Marked)
			}
			for _, pod := range s.pods(tenants, "story=arrival") {
				assert.Equal(s.t, "1", pod.Annotations[cluster.MarksAnnotation], pod.Name)
			}
			s.awaitHistory("granted", lab.Marked)
			s.awaitHistory("denied", lab.QuotaExceeded)
			assert.Equal(s.t, plainSeat.UID, s.awaitPods(lab.Namespace, seatsOf("plain"), 1, ready)[0].UID, "the seat was replaced")
			s.t.Logf("%d pods are marked, each once, and %d of the Job's have run", len(waiting)+1, s.succeeded())
		})
	}
	underLoad("upgrade", current(), func(s story) {
		s.helm(append([]string{"upgrade", "tidemark", s.pack(current())}, values...)...)
		s.awaitPods(lab.Namespace, seatsOf("bare"), 1, ready)
	})
	s.step("Redis' pod is deleted", story.ledgerOutlastsRedis)
	underLoad("rollback", earlier(), func(s story) { s.helm("rollback", "tidemark", "--wait") })
}

// keepArriving creates pods that fit no node, the first of them at once, until stop is called.
func (s story) keepArriving(prefix string) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := 0; ctx.Err() == nil; i++ {
			pod := tenantPod(fmt.Sprint(prefix, "-", i), "10m").Select("never", "bought").Label("story", "arrival")
			_, err := s.client.CoreV1().Pods(tenants).Create(context.WithoutCancel(ctx), &pod.Pod, metav1.CreateOptions{})
			assert.NoError(s.t, err)
			select {
			case <-ctx.Done():
			case <-time.After(arrivalInterval):
			}
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	s.t.Cleanup(stop)
	return stop
}

// awaitRelease waits until only that release's services are left, and they are at work.
func (s story) awaitRelease(r release) {
	s.awaitPods(lab.Namespace, "app.kubernetes.io/name=tidemark,app.kubernetes.io/component notin (nats,redis)", 6, func(pod corev1.Pod) bool {
		return ready(pod) && strings.HasSuffix(pod.Spec.Containers[0].Image, ":"+r.version)
	})
	s.awaitSaid("status", "("+r.version+")")
}

func (s story) succeeded() int32 {
	load, err := s.client.BatchV1().Jobs(tenants).Get(s.t.Context(), "load", metav1.GetOptions{})
	require.NoError(s.t, err)
	require.Zero(s.t, load.Status.Failed)
	return load.Status.Succeeded
}

// awaitBinds waits for more of the Job's pods to run than can have been bound already.
func (s story) awaitBinds() {
	goal := s.succeeded() + 5
	s.await(func() error {
		if now := s.succeeded(); now < goal {
			return fmt.Errorf("%d of the Job's pods have run, want %d", now, goal)
		}
		return nil
	})
}
