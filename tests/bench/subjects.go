package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// subject is something that binds the pods that name Tidemark.
type subject struct {
	name     string
	tidemark bool
	start    func(ctx context.Context, r *run) error
}

var (
	together      = subject{name: "up", tidemark: true, start: startUp}
	apart         = subject{name: "services", tidemark: true, start: startServices}
	kubeScheduler = subject{name: "kube-scheduler", start: startKubeScheduler("qps: 100000, burst: 200000")}
	// shippedKubeScheduler keeps its default limit on calls. Tidemark always runs at its defaults.
	shippedKubeScheduler = subject{name: "kube-scheduler-default", start: startKubeScheduler("qps: 50, burst: 100")}
	binder               = subject{name: "binder", start: bindBlindly}
)

var tidemarkFlags = []string{"--profiling"}

func (r *run) launch(ctx context.Context, services ...*lab.Service) error {
	for _, service := range services {
		r.processes, r.services = append(r.processes, service.Process), append(r.services, service)
	}
	return startAll(ctx, services)
}

func startAll(ctx context.Context, services []*lab.Service) error {
	for _, service := range services {
		if err := service.Start(); err != nil {
			return err
		}
	}
	for _, service := range services {
		if err := service.AwaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// restartAround stops Tidemark's processes for as long as meanwhile takes.
func (r *run) restartAround(ctx context.Context, meanwhile func() error) error {
	for _, service := range r.services {
		if err := service.Stop(); err != nil {
			return err
		}
	}
	if err := meanwhile(); err != nil {
		return err
	}
	return startAll(ctx, r.services)
}

func startUp(ctx context.Context, r *run) error {
	kubeconfig, err := r.Kubeconfig(lab.Scheduler)
	if err != nil {
		return err
	}
	up, err := lab.NewUp(ctx, r.Dir, lab.Wiring{Kubeconfig: kubeconfig, Flags: tidemarkFlags})
	if err != nil {
		return err
	}
	return r.launch(ctx, up)
}

func startServices(ctx context.Context, r *run) error {
	kubeconfig, kubeconfigErr := r.Kubeconfig(lab.Scheduler)
	nats, natsErr := lab.NewNATS(ctx, r.Dir)
	redis, redisErr := lab.NewRedis(ctx, r.Dir)
	if err := errors.Join(kubeconfigErr, natsErr, redisErr); err != nil {
		return err
	}
	r.processes = append(r.processes, nats.Process, redis.Process)
	if err := errors.Join(nats.Serve(ctx), redis.Serve(ctx)); err != nil {
		return err
	}
	r.wiring = lab.Wiring{Kubeconfig: kubeconfig, NATS: nats.URL, Redis: redis.URL, Flags: tidemarkFlags}
	var services []*lab.Service
	for _, name := range []string{"watcher", "scheduler-core", "headroom-accountant", "autoscale-signaler", "idle-culler"} {
		service, err := lab.NewService(ctx, r.Dir, name, r.wiring)
		if err != nil {
			return err
		}
		services = append(services, service)
	}
	return r.launch(ctx, services...)
}

// kubeSchedulerConfig has kube-scheduler pack nodes, as Tidemark does.
const kubeSchedulerConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: %q, %s}
profiles:
  - schedulerName: tidemark
    pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
`

func startKubeScheduler(limit string) func(context.Context, *run) error {
	return func(ctx context.Context, r *run) error { return r.startKubeScheduler(ctx, limit) }
}

func (r *run) startKubeScheduler(ctx context.Context, limit string) error {
	program, programErr := lab.Program(ctx, "kube-scheduler")
	kubeconfig, kubeconfigErr := r.Kubeconfig(lab.Scheduler)
	path := filepath.Join(r.Dir, "kube-scheduler.yaml")
	grants := []error{programErr, kubeconfigErr, os.WriteFile(path, fmt.Appendf(nil, kubeSchedulerConfig, kubeconfig, limit), 0o600)}
	for _, role := range []string{"system:kube-scheduler", "system:volume-scheduler"} {
		grants = append(grants, r.Add(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "bench:" + role}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: string(lab.Scheduler)}},
		}))
	}
	if err := errors.Join(grants...); err != nil {
		return err
	}
	process := lab.NewProcess(r.Dir, "kube-scheduler", program, "--config", path, "--secure-port=0", "-v=1")
	r.processes = append(r.processes, process)
	if err := process.Start(); err != nil {
		return err
	}
	return lab.Until(ctx, func() error {
		if !strings.Contains(process.Log(), "Starting Kubernetes Scheduler") {
			return errors.Join(errors.New("kube-scheduler has not started"), process.Crashed())
		}
		return nil
	})
}

// bindBlindly deals the pods of the throughput scenario out to its nodes. No scheduler can be faster.
func bindBlindly(ctx context.Context, r *run) error {
	client, err := kubernetes.NewForConfig(r.ConfigFor(lab.Scheduler))
	if err != nil {
		return err
	}
	var failures sync.Map
	workqueue.ParallelizeUntil(ctx, 64, throughputPods, func(i int) {
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: podName(i)}, Target: corev1.ObjectReference{Name: nodeName(i % throughputNodes)}}
		if err := client.CoreV1().Pods(metav1.NamespaceDefault).Bind(ctx, binding, metav1.CreateOptions{}); err != nil {
			failures.Store(i, err)
		}
	})
	for _, failure := range failures.Range {
		return failure.(error)
	}
	return nil
}
