package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/report"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var (
	recordFor   = flag.Duration("record-for", 0, "measure the model of kube-scheduler on a random load of this length")
	recordSeed  = flag.Uint64("record-seed", 1, "the seed of that load")
	recordUnder = flag.String("record-under", string(cloudmodel.ClusterAutoscaler), "the autoscaler of that measurement, or karpenter")
)

// recordedLab is a cluster under kube-scheduler and the model of an autoscaler, with nothing of Tidemark's.
type recordedLab struct {
	*labtest.Case
	t            *testing.T
	dir, program string
	cloud        *lab.Cloud
	proxy        *lab.Proxy
}

func newRecordedLab(t *testing.T, kind cloudmodel.Kind, boot, unneeded time.Duration) *recordedLab {
	r := &recordedLab{Case: labtest.New(t), t: t, dir: t.TempDir()}
	scheduler, err := lab.Program(t.Context(), "kube-scheduler")
	labtest.Need(t, err)
	r.program, err = lab.Binary(t.Context(), "tidemark")
	require.NoError(t, err)
	admin, err := r.Kubeconfig(lab.Admin)
	require.NoError(t, err)
	r.start("kube-scheduler", scheduler, append(r.GateFlags(), "--kubeconfig", admin, "--leader-elect=false", "--secure-port=0")...)

	options := lab.QuickScansOf(kind)
	if options.ConsolidateAfter = unneeded; kind == cloudmodel.ClusterAutoscaler {
		options.UnneededTime, options.DelayAfterScaleUp = unneeded, unneeded
	}
	node := func(pool string) *lab.NodeBuilder { return lab.Node(pool).Label("agentpool", pool) }
	r.cloud = r.StartCloud(options,
		node("secretcpu").CPU(4).Pool(8, boot), node("secretgpu").CPU(8).Offer("nvidia.com/gpu", "2").Taint("secret-taint").Pool(3, boot))
	r.proxy, err = r.NewProxy()
	require.NoError(t, err)
	t.Cleanup(r.proxy.Close)
	require.NoError(t, r.proxy.Listen())
	return r
}

func (r *recordedLab) start(name, program string, args ...string) *lab.Process {
	process := lab.NewProcess(r.dir, name, program, args...)
	require.NoError(r.t, process.Start())
	r.t.Cleanup(func() {
		assert.NoError(r.t, process.Crashed())
		process.Kill()
		assert.NotContains(r.t, process.Log(), "DATA RACE")
		if r.t.Failed() {
			r.t.Logf("the log of %s:\n%s", name, process.Tail(30))
		}
	})
	return process
}

func (r *recordedLab) awaitSaid(process *lab.Process, words string, times int) {
	r.t.Helper()
	r.Await(fmt.Sprintf("%s has said %q %d times", process.Name, words, times), func() bool { return strings.Count(process.Log(), words) >= times })
}

func (r *recordedLab) run(args ...string) *exec.Cmd {
	run := exec.CommandContext(r.t.Context(), r.program, args...)
	run.Dir = r.dir
	return run
}

func (r *recordedLab) simulate(out string) (*scenario.Scenario, report.Report) {
	path := filepath.Join(r.dir, out, "scenario.yaml")
	raw, err := os.ReadFile(path)
	require.NoError(r.t, err)
	s, problems := scenario.Read(path, raw)
	require.Empty(r.t, problems.String())
	var priced report.Report
	require.NoError(r.t, json.Unmarshal([]byte(printed(r.t, r.run("simulate", path, "-o", "json"))), &priced))
	return s, priced
}

// reader returns the kubeconfig of a user who has only these rights to pods and nodes.
func (r *recordedLab) reader(verbs ...string) string {
	ctx, name := r.t.Context(), "recorder-"+strings.Join(verbs, "-")
	rbac, meta := r.Client.RbacV1(), metav1.ObjectMeta{Name: name}
	_, err := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{
		ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods", "nodes"}, Verbs: verbs}},
	}, metav1.CreateOptions{})
	require.True(r.t, err == nil || apierrors.IsAlreadyExists(err), err)
	_, err = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}},
	}, metav1.CreateOptions{})
	require.True(r.t, err == nil || apierrors.IsAlreadyExists(err), err)

	path, err := r.Kubeconfig(lab.Admin)
	require.NoError(r.t, err)
	config, err := clientcmd.LoadFromFile(path)
	require.NoError(r.t, err)
	config.AuthInfos[string(lab.Admin)].Impersonate, path = name, filepath.Join(r.dir, name)
	require.NoError(r.t, clientcmd.WriteToFile(*config, path))
	rest, err := clientcmd.BuildConfigFromFlags("", path)
	require.NoError(r.t, err)
	r.Await(name+" has its rights", func() bool {
		_, err := kubernetes.NewForConfigOrDie(rest).CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		return err == nil
	})
	return path
}

func theirs(name string, cores int) *lab.PodBuilder {
	return lab.Pod(name).Scheduler(corev1.DefaultSchedulerName).CPU(cores).In("secret-team").User("secret-user").Select("agentpool", "secretcpu")
}

func theirsOnGPU(name string) *lab.PodBuilder {
	return theirs(name, 2).Request("nvidia.com/gpu", "1").Select("agentpool", "secretgpu").Tolerate("secret-taint")
}

// One recorder has the least rights, replaces names and is never disturbed. The other is cut off, told that
// its watches have expired, and killed. Both must come to the same week.
func TestAClusterUnderKubeSchedulerIsRecordedAndPriced(t *testing.T) {
	r := newRecordedLab(t, cloudmodel.ClusterAutoscaler, time.Second, 2*time.Second)
	text, err := r.run("record", "--kubeconfig", r.reader("list"), "--out", "refused").CombinedOutput()
	require.Error(t, err)
	assert.Regexp(t, "cannot watch nodes: a permission is missing.*rights to list and watch pods and nodes", string(text))
	assert.NoDirExists(t, filepath.Join(r.dir, "refused"))

	resident, daemon := theirs("secret-resident", 1).Select("agentpool", "secretbase"), theirs("secret-daemon", 1).On("secret-base")
	daemon.Spec.NodeSelector = nil
	daemon.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "secret", UID: "1", Controller: new(true)}}
	resident.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "TOKEN", Value: "hunter2"}}
	r.Create(lab.Node("secret-base").Label("agentpool", "secretbase"), daemon, resident)
	r.AwaitState(resident.Name, lab.Bound)
	calm := r.start("calm", r.program, "record", "--kubeconfig", r.reader("list", "watch"), "--out", "calm", "--anonymize")
	rough := r.start("rough", r.program, "record", "--kubeconfig", r.proxy.Kubeconfig, "--out", "rough")
	r.awaitSaid(calm, "Recording into", 1)
	r.awaitSaid(rough, "Recording into", 1)
	text, _ = r.run("record", "--kubeconfig", r.proxy.Kubeconfig, "--out", "rough").CombinedOutput()
	assert.Contains(t, string(text), "another tidemark record is writing")

	jobs := []*lab.PodBuilder{theirs("secret-a", 3), theirs("secret-b", 3), theirsOnGPU("secret-c")}
	for _, job := range jobs {
		r.Create(job)
	}
	for _, job := range jobs {
		r.AwaitState(job.Name, lab.Bound)
	}

	r.proxy.Close()
	r.awaitSaid(rough, "is blind, and keeps trying", 1)
	brief := theirsOnGPU("secret-brief")
	r.Create(brief)
	r.AwaitState(brief.Name, lab.Bound)
	r.Delete(brief)
	r.AwaitState(brief.Name, lab.Deleted)
	require.NoError(t, r.proxy.Listen())
	r.awaitSaid(rough, "has told of all that changed", 1)

	expiry := r.proxy.ExpireWatches()
	awaitHits(r.Case, expiry, 2)
	expiry.Lift()
	r.awaitSaid(rough, "What came and went meanwhile is missing", 1)

	rough.Kill()
	assert.Contains(t, printed(t, r.run("record", "--out", "rough", "--finish")), "Recorded 5 pods in 3 pools")
	r.Finish(jobs[0])
	r.Delete(jobs[1])
	stuck := theirs("secret-stuck", 100)
	r.Create(stuck)
	r.Await("both nodes have gone", func() bool { return len(r.cloud.Nodes(lab.Removed)) == 2 })
	require.NoError(t, rough.Start())
	r.awaitSaid(rough, "What came and went meanwhile is missing", 2)
	require.NoError(t, rough.Stop())
	assert.Contains(t, rough.Log(), "1 pod and 2 nodes went while it was blind")
	r.Await("the calm recorder has seen all that", func() bool {
		journal, _ := os.ReadFile(filepath.Join(r.dir, "calm", "journal.jsonl"))
		return strings.Count(string(journal), `"ended"`) == 5 && strings.Contains(string(journal), `"cpu":100000`)
	})
	require.NoError(t, calm.Stop())
	assert.Contains(t, printed(t, r.run("record", "--kubeconfig", r.proxy.Kubeconfig, "--out", "short", "--duration", "1s")), "Recorded ")
	assert.Empty(t, r.Writes("", ""))

	for _, out := range []string{"calm", "rough"} {
		s, priced := r.simulate(out)
		observed, modelled := priced.Recording.Observed, priced.Recording.Modelled
		require.NotNil(t, modelled, out)
		assert.Equal(t, []int{6, 1, 1, 1}, []int{modelled.Pods, priced.Results[0].RunningAtStart, observed.Unserved, modelled.Unserved}, out)
		assert.Equal(t, observed.NodesBought, modelled.NodesBought, out)
		t.Logf("%s:\n%s", out, printed(t, r.run("simulate", out+"/scenario.yaml")))
		if out == "calm" {
			assert.Zero(t, priced.Recording.AssumedPods+priced.Recording.AssumedNodes)
			continue
		}
		require.Equal(t, []string{"secretbase", "secretcpu", "secretgpu"}, s.PoolNames())
		assert.Equal(t, map[string]int{"secretcpu": 2, "secretgpu": 1}, observed.NodesBought)
		assert.Equal(t, []any{"3 cpu, 64Gi memory, 109 pods", 8, "secret-taint"}, []any{s.Pools[0].Allocatable.String(), s.Pools[1].Max, s.Pools[2].Taints[0].Key})
		assert.GreaterOrEqual(t, len(s.Observed.Blind), 3)
	}
	for out, private := range map[string]string{"calm": "secret|hunter2", "rough": "hunter2"} {
		files, err := filepath.Glob(filepath.Join(r.dir, out, "*"))
		require.NoError(t, err)
		require.Len(t, files, 3)
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			assert.NotRegexp(t, private, string(text), file)
		}
	}
}

// The load comes in waves, so that nodes are bought and given back many times. The connection is cut, in silence, for a tenth of the time.
func TestHowNearTheModelOfKubeSchedulerComes(t *testing.T) {
	if *recordFor == 0 {
		t.Skip("it is a measurement: give -record-for")
	}
	r, link := newRecordedLab(t, cloudmodel.Kind(*recordUnder), 8*time.Second, 10*time.Second), lab.NewLink()
	t.Cleanup(link.Close)
	kubeconfig, err := link.ToProxy(r.ControlPlane, r.proxy)
	require.NoError(t, err)
	recorder := r.start("record", r.program, "record", "--kubeconfig", kubeconfig, "--out", "week")
	r.awaitSaid(recorder, "Recording into", 1)
	defer time.AfterFunc(*recordFor*4/10, func() { link.Cut(lab.BothWays) }).Stop()
	defer time.AfterFunc(*recordFor*5/10, link.Mend).Stop()

	random, pods := rand.New(rand.NewPCG(*recordSeed, 0)), 0
	for end := time.Now().Add(*recordFor); time.Now().Before(end); time.Sleep(time.Duration(10+random.IntN(35)) * time.Second) {
		for range 2 + random.IntN(14) {
			pods++
			pod := theirs(fmt.Sprint("job-", pods), 1+random.IntN(3))
			if random.IntN(5) == 0 {
				pod = theirsOnGPU(pod.Name)
			}
			r.Create(pod.RunFor(time.Duration(4+random.IntN(20)) * time.Second))
			time.Sleep(time.Duration(random.IntN(800)) * time.Millisecond)
		}
	}
	require.NoError(t, recorder.Stop())
	stopped := time.Now()

	_, priced := r.simulate("week")
	assert.Equal(t, pods, priced.Recording.Observed.Pods)
	var paid time.Duration
	for _, change := range slices.DeleteFunc(r.cloud.Changes(), func(c lab.NodeChange) bool { return c.At.After(stopped) }) {
		paid += map[lab.Stage]time.Duration{lab.Ordered: 1, lab.Removed: -1}[change.Stage] * stopped.Sub(change.At)
	}
	t.Logf("%s\n%s\nBy the cloud's own account: %.3f node-hours, %d nodes.",
		recorder.Log(), printed(t, r.run("simulate", "week/scenario.yaml")), paid.Hours(), len(r.cloud.Nodes(lab.Ordered)))
}
