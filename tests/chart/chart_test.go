package chart

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

const (
	refusedPattern = "(?i)forbidden|violation|permission|NOAUTH|WRONGPASS"

	anyCharacter = " \"' $HOME $(x) `x` @/#%41,;:{}?\\n\t\r\nEND\né密 "

	installValues = `
admissionPolicy: {trustedUsers: [hub], stampCreator: %t}
imagePullSecrets: [{name: first}, {name: second}]
config:
  queues:
    partitions:
      - name: default
        placementrules: [{name: provided}, {name: tag, value: namespace, create: true}]
        queues: [{name: root, submitacl: "*", queues: [{name: a, resources: {max: {vcore: 8}}}]}]
`
	routingValues = "routing: {namespaces: [routed]}\n"
	upgradeValues = `
logLevel: debug
config:
  settings: |
    pools: [{name: warm, nodeSelector: {pool: warm}, allocatable: {cpu: 4, memory: 64Gi}, max: 3}]
    buffers: [{name: seats, pool: warm, requests: {cpu: 1}, replicas: 2, images: [notebook]}]
`
)

func newRelease(t *testing.T) *release {
	return &release{Case: labtest.New(t), t: t, dir: t.TempDir(), addresses: map[string]string{}}
}

func TestTheChartFromInstallToUninstall(t *testing.T) {
	r := newRelease(t)
	r.EnforcePodSecurity(`"restricted"`)
	defer r.EnforcePodSecurity("null")
	r.Create(lab.Raw(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 10}))
	r.Create(lab.Raw(&corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{Name: "default", Namespace: lab.Namespace}, ImagePullSecrets: []corev1.LocalObjectReference{{Name: "second"}, {Name: "third"}},
	}))
	routes := lab.KubernetesMinor() >= routingFrom
	common := fmt.Sprintf(installValues, routes) + forwarderValues
	values := r.write("install.yaml", []byte(common+routingValues))
	if !routes {
		said, err := r.tryHelm("install", "tidemark", chartDir, "--values", values)
		require.Error(t, err)
		assert.Contains(t, said, "needs MutatingAdmissionPolicy")
		values = r.write("install.yaml", []byte(common))
	}
	assert.Contains(t, r.helm("install", "tidemark", chartDir, "--values", values), noStorageNote)

	// Redis comes late, as it does where its claim waits for a volume.
	broker := r.start("nats", 0)
	r.awaitReady(broker)
	first, console := r.startServices(0), r.start("console", 0)
	r.awaitReady(append(first, console)...)

	r.markResetMarkBind()
	r.awaitReady(r.start("redis", 0))
	r.preempt()
	r.Create(lab.Pod("huge").CPU(64))
	r.AwaitState("huge", lab.Marked)
	second := r.upgrade(first, "--values", values, "--values", r.write("upgrade.yaml", []byte(upgradeValues)))
	r.awaitEvents(schemas.NameAskPlaced, schemas.NameAskPreempted, schemas.NameScaleUpRequested, schemas.NameScaleUpRetracted,
		schemas.NameScaleUpFulfilled, schemas.NameHeadroomChanged, schemas.NameBufferResized, schemas.NamePoolChanged, schemas.NameUsageSampled)
	r.checkConsoleAndRedis()
	for _, p := range slices.Concat(first, second, []*pod{console, broker}) {
		assert.NotRegexp(t, refusedPattern, p.Log(), "%s lacks a permission", p.Name)
		for _, password := range r.secret("tidemark-credentials") {
			assert.NotContains(t, p.Log(), string(password), p.Name)
		}
	}

	r.checkForwarder()
	r.checkPodSecurity()
	r.checkRBAC()
	r.checkPlaceholderPolicy()
	r.checkNATS()
	r.checkNATSMemory()
	r.checkFlowControl()
	r.checkTenants()
	r.checkMoveFromYuniKorn()
	r.checkPromoters()
	r.checkPriority()
	r.checkMetricsAdmitNobody()
	if routes {
		r.checkRouting()
		r.checkCreators()
	}
	r.uninstall(second)
}

func TestThreeNATSServersFormAClusterWhateverThePasswordsHold(t *testing.T) {
	r := newRelease(t)
	const marker = "hunter2"
	credentials := map[string]string{}
	for i, key := range append([]string{"console", "keeper", "route"}, services...) {
		credentials["nats-"+key] = fmt.Sprint(i, anyCharacter, marker, "\n")
	}
	credentials["redis"] = anyCharacter + marker + "\\"
	for name, data := range map[string]map[string]string{"credentials": credentials, "consumer": {"password": anyCharacter + marker + " "}, "console": {"token": "any"}} {
		r.Create(lab.Raw(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "tidemark-" + name, Namespace: lab.Namespace}, StringData: data}))
	}
	said, err := r.tryHelm("install", "tidemark", chartDir, "--set", "secrets.create=false,nats.image.tag=2-scratch")
	require.Error(t, err)
	assert.Contains(t, said, "-alpine")
	r.helm("install", "tidemark", chartDir, "--set", "secrets.create=false,nats.replicaCount=3")
	stores := []*pod{r.start("nats", 0), r.start("nats", 1), r.start("nats", 2), r.start("redis", 0)}
	r.awaitReady(stores...)
	clients := append(r.startServices(0), r.start("console", 0))
	r.awaitReady(clients...)
	r.Create(lab.Node("node"), lab.Pod("pod"), lab.Pod("huge").CPU(64))
	r.awaitEvents(schemas.NameAskPlaced)
	r.AwaitState("huge", lab.Marked)
	r.checkConsoleAndRedis()
	r.checkDurableReader()
	for _, p := range append(stores, clients...) {
		assert.NotContains(t, p.Log(), marker, p.Name)
		assert.NotContains(t, p.Log(), "%68%75%6e%74", "%s shows it encoded", p.Name)
	}
}

func (r *release) startServices(replica int) (pods []*pod) {
	for _, service := range services {
		pods = append(pods, r.start(service, replica))
	}
	return pods
}

func (r *release) markResetMarkBind() {
	r.Create(lab.Node("small").CPU(4), lab.Pod("waiting").CPU(6).Queue("root.a"))
	r.AwaitState("waiting", lab.Marked)
	rival := lab.Pod("rival").CPU(4).Queue("root.a")
	r.Create(rival)
	r.AwaitHistory("waiting", lab.Marked, lab.QuotaExceeded)
	r.Delete(rival)
	r.AwaitHistory("waiting", lab.Marked, lab.QuotaExceeded, lab.Marked)
	r.Create(lab.Node("large").CPU(6))
	r.AwaitHistory("waiting", lab.Marked, lab.QuotaExceeded, lab.Marked, lab.Bound)
}

func (r *release) preempt() {
	r.Create(lab.Pod("victim").CPU(4))
	r.AwaitState("victim", lab.Bound)
	urgent := lab.Pod("urgent").CPU(4).Select(corev1.LabelHostname, "small")
	urgent.Spec.PriorityClassName = "high"
	r.Create(urgent)
	r.AwaitState("urgent", lab.Bound)
	r.AwaitState("victim", lab.Deleted)
}

// upgrade rolls every service as its Deployment would, and adds a buffer.
func (r *release) upgrade(old []*pod, flags ...string) []*pod {
	secrets := func() []map[string][]byte {
		return []map[string][]byte{r.secret("tidemark-credentials"), r.secret("tidemark-console"), r.secret("tidemark-consumer")}
	}
	before, stores, marked := secrets(), r.templates(), r.pod("huge")
	r.helm(append([]string{"upgrade", "tidemark", chartDir}, flags...)...)
	assert.Equal(r.t, before, secrets())
	assert.Equal(r.t, stores["nats"], r.templates()["nats"], "NATS would restart")
	assert.Equal(r.t, stores["redis"], r.templates()["redis"], "Redis would restart")

	next := r.startServices(1)
	r.awaitReady(next...)
	for _, p := range old {
		require.NoError(r.t, p.Stop())
	}
	r.Await("the placeholders are marked", func() bool { return r.placeholdersAre(lab.Marked) })
	r.Create(lab.Node("warm").Label("pool", "warm"), lab.Pod("later").CPU(64))
	r.Await("the placeholders are bound", func() bool { return r.placeholdersAre(lab.Bound) })
	r.AwaitState("later", lab.Marked)
	assert.Equal(r.t, marked, r.pod("huge"), "the marked pod was written to")
	return next
}

func (r *release) pod(name string) *corev1.Pod {
	found, err := r.Client.CoreV1().Pods(metav1.NamespaceDefault).Get(r.t.Context(), name, metav1.GetOptions{})
	require.NoError(r.t, err)
	return found
}

func (r *release) placeholders() []*corev1.Pod {
	return slices.DeleteFunc(r.Pods(), func(p *corev1.Pod) bool { return p.Labels[cluster.BufferLabel] == "" })
}

func (r *release) placeholdersAre(state lab.State) bool {
	pods := r.placeholders()
	return len(pods) == 2 && lab.StateOf(pods[0]) == state && lab.StateOf(pods[1]) == state
}

// awaitEvents reads as the consumers' user.
func (r *release) awaitEvents(names ...schemas.Name) {
	seen := map[string]bool{}
	require.NoError(r.t, lab.Until(r.t.Context(), func() error {
		err := consumer.Replay(r.t.Context(), r.address("nats-0", 4222), consumer.Options{NATS: []nats.Option{r.natsUser("consumer")}}, func(_ context.Context, event consumer.Event) error {
			seen[event.Type] = true
			return nil
		})
		if missing := slices.DeleteFunc(slices.Clone(names), func(name schemas.Name) bool { return seen[name.Type()] }); len(missing) > 0 {
			return errors.Join(err, fmt.Errorf("the consumer has not seen %v", missing))
		}
		return err
	}))
}

func (r *release) checkConsoleAndRedis() {
	url, token := "http://"+r.address("console-0", 8470)+"/api/v1/asks/"+string(r.pod("huge").UID), r.secret("tidemark-console")["token"]
	r.Await("the console knows the ask", func() bool { return r.status(url, string(token)) == http.StatusOK })
	assert.Equal(r.t, http.StatusUnauthorized, r.status(url, "guess"))

	store := r.redis(string(r.secret("tidemark-credentials")["redis"]))
	r.Await("Redis has the ask", func() bool { return len(store.Keys(r.t.Context(), "*"+string(r.pod("huge").UID)).Val()) == 1 })
	assert.ErrorContains(r.t, r.redis("").Keys(r.t.Context(), "*").Err(), "NOAUTH")
}

// uninstall shows that each placeholder is due for collection. The lab runs no garbage collector.
func (r *release) uninstall(running []*pod) {
	configMaps := r.Client.CoreV1().ConfigMaps(lab.Namespace)
	owner, err := configMaps.Get(r.t.Context(), "tidemark-placeholders", metav1.GetOptions{})
	require.NoError(r.t, err)
	r.helm("uninstall", "tidemark")
	for _, p := range running {
		require.NoError(r.t, p.Stop())
	}
	_, err = configMaps.Get(r.t.Context(), owner.Name, metav1.GetOptions{})
	assert.True(r.t, apierrors.IsNotFound(err), "the placeholders' owner is still there")
	require.Len(r.t, r.placeholders(), 2)
	for _, placeholder := range r.placeholders() {
		assert.Equal(r.t, []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}}, placeholder.OwnerReferences)
		assert.Len(r.t, placeholder.Spec.InitContainers, 2)
		assert.Equal(r.t, cluster.PlaceholderPriorityClass, placeholder.Spec.PriorityClassName)
		assert.Equal(r.t, []corev1.LocalObjectReference{{Name: "first"}, {Name: "second"}, {Name: "third"}}, placeholder.Spec.ImagePullSecrets)
	}
	for _, name := range []string{"waiting", "urgent"} {
		left := r.pod(name)
		assert.Equal(r.t, corev1.PodRunning, left.Status.Phase)
		assert.Nil(r.t, left.DeletionTimestamp)
		assert.Empty(r.t, left.OwnerReferences)
	}
	assert.Empty(r.t, r.templates())
}
