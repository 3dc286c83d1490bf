//go:build linux

package containers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

const (
	redisPods       = "app.kubernetes.io/component=redis"
	forwarderValues = `forwarders: [{name: hook, url: "http://hook.` + tenants + `/cgi-bin/take", events: [ask.placed], structured: true}]`
)

func TestTheLedgerOutlastsRedisAndAnUninstall(t *testing.T) {
	s := newStory(t)
	install := []string{"install", "tidemark", s.pack(current()), "--values", s.write(forwarderValues)}
	var first ledger.Head
	s.step("with no volume, pods are scheduled", func(s story) {
		assert.Contains(s.t, s.helm(install...), "no default StorageClass")
		s.awaitPods(lab.Namespace, "app.kubernetes.io/name=tidemark,app.kubernetes.io/component!=redis", 8, ready)
		s.create(tenantPod("work", "10m").Label("story", "work"))
		s.awaitPods(tenants, "story=work", 1, ready)
		assert.Equal(s.t, corev1.PodPending, s.pods(lab.Namespace, redisPods)[0].Status.Phase)
	})
	s.step("a receiver that comes late gets the events", story.receiveEvents)
	s.provideVolume()
	s.step("with a volume, usage is stored", func(s story) {
		first = s.awaitLedger(first)
		s.awaitSaid("status", "")
	})
	s.step("Redis' pod is deleted", story.ledgerOutlastsRedis)
	s.step("uninstall and install", func(s story) {
		s.helm("uninstall", "tidemark", "--wait")
		s.helm(append(install, "--wait")...)
		assert.Equal(s.t, first.Since, s.awaitLedger(s.awaitLedger(first)).Since)
	})
}

// provideVolume stands in for a provisioner. The folder belongs to root, so Redis depends on its fsGroup.
func (s story) provideVolume() {
	dir, err := os.MkdirTemp("/var/lib", "volume")
	require.NoError(s.t, err)
	s.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: ` + filepath.Base(dir) + `}, spec: {
		capacity: {storage: 5Gi}, accessModes: [ReadWriteOnce], local: {path: ` + dir + `},
		nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}}}`)
	s.t.Cleanup(func() {
		_, err := run(context.WithoutCancel(s.t.Context()), nil, "kubectl", "delete", "persistentvolume", filepath.Base(dir), "--wait=false")
		assert.NoError(s.t, err)
	})
}

// awaitLedger waits until the ledger has counted beyond an earlier head.
func (s story) awaitLedger(earlier ledger.Head) (head ledger.Head) {
	s.t.Helper()
	ctx, core := s.t.Context(), s.client.CoreV1()
	secret, secretErr := core.Secrets(lab.Namespace).Get(ctx, "tidemark-credentials", metav1.GetOptions{})
	service, serviceErr := core.Services(lab.Namespace).Get(ctx, "tidemark-redis", metav1.GetOptions{})
	require.NoError(s.t, errors.Join(secretErr, serviceErr))
	store, err := ledger.OpenRedis(fmt.Sprintf("redis://:%s@%s:6379", secret.Data["redis"], service.Spec.ClusterIP))
	require.NoError(s.t, err)
	defer store.Close()
	s.await(func() error {
		if head, err = store.Head(ctx); err == nil && !head.Through.After(earlier.Through) {
			err = fmt.Errorf("the ledger has counted through %s", head.Through)
		}
		return err
	})
	return head
}

func (s story) ledgerOutlastsRedis() {
	before := s.awaitLedger(ledger.Head{})
	s.must("kubectl", "--namespace", lab.Namespace, "delete", "pod", "--selector", redisPods)
	s.awaitPods(lab.Namespace, redisPods, 1, ready)
	after := s.awaitLedger(s.awaitLedger(before))
	assert.Equal(s.t, before.Since, after.Since)
	assert.Zero(s.t, after.Replaces)
	s.awaitSaid("status", "")
}

// receiveEvents has busybox log what is posted to it.
func (s story) receiveEvents() {
	pod := tenantPod("hook", "10m").Label("story", "hook")
	pod.Spec.TerminationGracePeriodSeconds = new(int64(0))
	pod.Spec.Containers[0].Command = []string{"sh", "-ec", `mkdir -p /www/cgi-bin
		printf '%s\n' '#!/bin/sh' 'head -c $CONTENT_LENGTH >&2' 'echo >&2' 'echo Content-Type: text/plain' echo > /www/cgi-bin/take
		chmod +x /www/cgi-bin/take
		exec httpd -f -p 8080 -h /www`}
	s.create(pod)
	s.kubectl("expose pod hook --port=80 --target-port=8080")
	s.awaitPods(tenants, "story=hook", 1, ready)
	s.await(func() error {
		if log := s.kubectl("logs hook"); !strings.Contains(log, schemas.NameAskPlaced.Type()) || !strings.Contains(log, `"name":"work"`) {
			return fmt.Errorf("the receiver has %q", log)
		}
		return nil
	})
}
