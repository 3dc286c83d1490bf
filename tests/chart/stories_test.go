package chart

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

func TestTheChartsAccountsSufficeForVolumesWarmRequestsAndCulling(t *testing.T) {
	r := newRelease(t)
	hub, err := r.StartHub()
	require.NoError(t, err)
	r.helm("install", "tidemark", chartDir, "--set", "nats.image.tag=2-scratch", "--values",
		r.write("hub.yaml", []byte("config: {settings: "+strconv.Quote(hub.Settings("timeout: 2s, every: 200ms"))+"}")))
	stores := []*pod{r.start("nats", 0), r.start("redis", 0)}
	r.awaitReady(stores...)
	running := r.startServices(0)
	r.awaitReady(running...)
	r.Create(lab.Node("node").CPU(16))

	r.warmAndExpire() // first, since a pod of the same second would take a seat
	r.useObjects()
	r.bindVolumes()
	require.NoError(t, hub.Spawn(t.Context(), lab.Server("ada")))
	hub.Set(lab.Away, "ada")
	r.awaitEvents(schemas.NameNotebookIdle, schemas.NameNotebookCulled, schemas.NameAskEnded)
	for _, p := range append(running, stores[0]) {
		assert.NotRegexp(t, refusedPattern, p.Log(), "%s lacks a permission", p.Name)
	}
}

// bindVolumes has one claim provisioned, and another matched with a volume that exists.
func (r *release) bindVolumes() {
	ctx, fresh, existing := r.t.Context(), lab.Claim("fresh", "disks"), lab.Volume("existing", "local")
	r.Create(lab.Raw(lab.StorageClass("disks")), lab.Raw(lab.StorageClass("local")), lab.Raw(existing), lab.Raw(fresh), lab.Raw(lab.Claim("matched", "local")))
	r.Create(lab.Pod("provisioned").Mount("fresh"))
	r.Await("the claim names a node", func() bool {
		claim, err := r.Client.CoreV1().PersistentVolumeClaims(fresh.Namespace).Get(ctx, fresh.Name, metav1.GetOptions{})
		return err == nil && claim.Annotations[lab.SelectedNodeAnnotation] == "node"
	})
	require.NoError(r.t, r.Provision(ctx, fresh))
	r.AwaitState("provisioned", lab.Bound)

	r.Create(lab.Pod("matching").Mount("matched"))
	var reserved *corev1.PersistentVolume
	r.Await("the volume is reserved", func() bool {
		volume, err := r.Client.CoreV1().PersistentVolumes().Get(ctx, existing.Name, metav1.GetOptions{})
		reserved = volume
		return err == nil && volume.Spec.ClaimRef != nil
	})
	require.NoError(r.t, r.CompleteBinding(ctx, reserved))
	r.AwaitState("matching", lab.Bound)
}

func (r *release) warmFor(lifetime string) {
	program, err := lab.Binary(r.t.Context(), "tidemark")
	require.NoError(r.t, err)
	admin, err := r.Kubeconfig(lab.Admin)
	require.NoError(r.t, err)
	said, err := exec.CommandContext(r.t.Context(), program, "warm", "talk", "--requests", "cpu=1", "--seats", "2", "--for", lifetime,
		"--kubeconfig", admin, "--server", r.address("console-0", 8470)).CombinedOutput()
	require.NoError(r.t, err, "%s", said)
}

// useObjects installs the definitions under a running request, and has a Queue accepted.
func (r *release) useObjects() {
	ctx, client := r.t.Context(), dynamic.NewForConfigOrDie(r.Config)
	hasStatus := func(resource schema.GroupVersionResource, name string) bool {
		object, err := client.Resource(resource).Get(ctx, name, metav1.GetOptions{})
		return err == nil && object.Object["status"] != nil
	}
	r.warmFor("1h")
	r.helm("upgrade", "tidemark", chartDir, "--reuse-values", "--no-hooks", "--set", "crds.install=true")
	r.Await("the request is migrated", func() bool { return hasStatus(cluster.WarmRequests, "talk") })
	_, err := client.Resource(cluster.Queues).Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": cluster.API.String(), "kind": "Queue", "metadata": map[string]any{"name": "vision"}, "spec": map[string]any{"parent": "root"},
	}}, metav1.CreateOptions{})
	require.NoError(r.t, err)
	r.warmFor("1s")
	r.Await("the Queue is accepted, and the request is gone", func() bool {
		return hasStatus(cluster.Queues, "vision") && !hasStatus(cluster.WarmRequests, "talk") && len(r.placeholders()) == 0
	})
}

func (r *release) warmAndExpire() {
	r.warmFor("1h")
	r.Await("the seats are warm", func() bool { return r.placeholdersAre(lab.Bound) })
	r.warmFor("1s")
	r.Await("the request and its seats are gone", func() bool {
		_, err := r.Client.CoreV1().ConfigMaps(lab.Namespace).Get(r.t.Context(), trim.WarmConfigMapName("talk"), metav1.GetOptions{})
		return apierrors.IsNotFound(err) && len(r.placeholders()) == 0
	})
}
