package snapshot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	pageSize = 500
	// maxPages allows over three times the pods that Kubernetes supports.
	maxPages    = 1000
	callTimeout = 30 * time.Second
)

// Options says what to read.
type Options struct {
	// Home is the namespace that Tidemark runs in.
	Home string
	// Namespace limits pods and workloads to one namespace, if it is set.
	Namespace string
}

type reader struct {
	*Snapshot
	client    *kube.Client
	namespace string
}

// Read fails only if the API server cannot be reached or refuses the credentials.
// Whatever else goes wrong leaves a part unread.
func Read(ctx context.Context, client *kube.Client, options Options) (*Snapshot, error) {
	r := &reader{Snapshot: New(options.Home, time.Now()), client: client, namespace: options.Namespace}
	if _, err := r.serves(ctx, "/api"); err != nil && !apierrors.IsForbidden(err) {
		return nil, errors.New(kube.Explain(err))
	}
	if r.namespace != "" {
		r.Unread[OtherNamespaces] = "only namespace " + r.namespace + " was asked for"
	}
	// Namespaces come before other objects, since what a missing one would hold is known to be absent.
	for _, step := range []struct {
		part Part
		read func(context.Context) error
	}{
		{Version, r.readVersion}, {Namespaces, r.readNamespaces}, {Configuration, r.readConfig}, {QueueObjects, r.readQueues},
		{Feeds, r.readFeeds}, {BootTimes, r.readBoots}, {AutoscalerStatus, r.readAutoscalerStatus}, {PoolObjects, r.readGroups}, {PriorityClasses, r.readClasses},
		{Nodes, r.readNodes}, {DaemonSets, r.readDaemonSets}, {Workloads, r.readWorkloads}, {Budgets, r.readBudgets}, {Pods, r.readPods},
		{Devices, r.readDevices},
	} {
		switch err := step.read(ctx); {
		case err != nil && ctx.Err() != nil:
			r.Unread[step.part] = "the time for reading the cluster ran out"
		case err != nil:
			r.Unread[step.part] = kube.Explain(err)
		}
	}
	return r.Snapshot, nil
}

type page interface {
	runtime.Object
	GetContinue() string
}

// each visits a list's objects a page at a time, so that only their trimmed forms pile up.
func each[T runtime.Object, P page](ctx context.Context, list func(context.Context, metav1.ListOptions) (P, error), fields string, visit func(T)) error {
	options := metav1.ListOptions{Limit: pageSize, FieldSelector: fields}
	for range maxPages {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		objects, err := list(call, options)
		cancel()
		if err == nil {
			err = meta.EachListItem(objects, func(object runtime.Object) error {
				visit(object.(T))
				return nil
			})
		}
		if err != nil {
			return err
		}
		options.Continue = objects.GetContinue()
		if options.Continue == "" {
			return nil
		}
	}
	return fmt.Errorf("there are more than %d", maxPages*pageSize)
}

func (r *reader) readVersion(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	text, err := r.client.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return err
	}
	var server version.Info
	err = json.Unmarshal(text, &server)
	r.Kubernetes = server.GitVersion
	return err
}

func (r *reader) readNamespaces(ctx context.Context) error {
	return each(ctx, r.client.CoreV1().Namespaces().List, "", func(namespace *corev1.Namespace) {
		r.Namespaces = append(r.Namespaces, trim.Namespace(namespace))
	})
}

func (r *reader) readNodes(ctx context.Context) error {
	return each(ctx, r.client.CoreV1().Nodes().List, "", func(node *corev1.Node) {
		r.Nodes = append(r.Nodes, trim.Node(node))
	})
}

func (r *reader) readPods(ctx context.Context) error {
	return each(ctx, r.client.CoreV1().Pods(r.namespace).List, "status.phase!=Succeeded,status.phase!=Failed", func(pod *corev1.Pod) {
		if trimmed := NewPod(r.Home, pod); trimmed != nil {
			r.Pods = append(r.Pods, trimmed)
		}
	})
}

func (r *reader) readBudgets(ctx context.Context) error {
	return each(ctx, r.client.PolicyV1().PodDisruptionBudgets(r.namespace).List, "", func(budget *policyv1.PodDisruptionBudget) {
		r.Budgets.Set(budget.Namespace+"/"+budget.Name, trim.DisruptionBudget(budget))
	})
}

func (r *reader) readClasses(ctx context.Context) error {
	return each(ctx, r.client.SchedulingV1().PriorityClasses().List, "", func(class *schedulingv1.PriorityClass) {
		r.Classes = append(r.Classes, PriorityClass{class.Name, class.Labels, class.Value, class.GlobalDefault, class.Annotations["meta.helm.sh/release-namespace"]})
	})
}

func (r *reader) readDaemonSets(ctx context.Context) error {
	return each(ctx, r.client.AppsV1().DaemonSets("").List, "", func(set *appsv1.DaemonSet) {
		if trimmed := trim.DaemonSet(set); trimmed != nil {
			r.DaemonSets = append(r.DaemonSets, trimmed)
		}
	})
}

func (r *reader) readWorkloads(ctx context.Context) error {
	add := func(w *Workload) { r.Workloads = append(r.Workloads, w) }
	err := cmp.Or(
		each(ctx, r.client.AppsV1().Deployments(r.namespace).List, "", func(d *appsv1.Deployment) {
			add(NewWorkload("deployment", &d.ObjectMeta, d.Spec.Replicas, &d.Spec.Template))
		}),
		each(ctx, r.client.AppsV1().StatefulSets(r.namespace).List, "", func(s *appsv1.StatefulSet) {
			add(NewWorkload("statefulset", &s.ObjectMeta, s.Spec.Replicas, &s.Spec.Template))
		}),
		each(ctx, r.client.BatchV1().CronJobs(r.namespace).List, "", func(c *batchv1.CronJob) {
			add(NewWorkload("cronjob", &c.ObjectMeta, nil, &c.Spec.JobTemplate.Spec.Template))
		}),
	)
	for _, workload := range r.Workloads {
		r.readHubSettings(ctx, workload)
	}
	return err
}

var groupAPIs = []struct {
	trim.GroupAPI
	record state.Kind
}{
	{trim.KarpenterNodePools, state.KindNodePool},
	{trim.ClusterAPIMachineDeployments, state.KindMachineDeployment},
	{trim.ClusterAPIMachineSets, state.KindMachineSet},
	{trim.OpenShiftMachineSets, state.KindOpenShiftMachineSet},
}

func (r *reader) readGroups(ctx context.Context) error {
	objects, err := dynamic.NewForConfig(r.client.Config)
	if err != nil {
		return err
	}
	var first error
	for _, api := range groupAPIs {
		for _, version := range api.Versions {
			// Listing a resource that is not installed is forbidden too, so discovery is asked first.
			served, err := r.serves(ctx, "/apis/"+api.Group+"/"+version)
			first = cmp.Or(first, err)
			if !served {
				continue
			}
			err = each(ctx, objects.Resource(api.WithVersion(version)).List, "", func(object *unstructured.Unstructured) {
				if group := api.Trim(object); group != nil {
					r.Groups = append(r.Groups, Group{group, api.record, api.String()})
				}
			})
			if !apierrors.IsNotFound(err) {
				first = cmp.Or(first, err)
				break
			}
		}
	}
	return first
}

func (r *reader) serves(ctx context.Context, path string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := r.client.Discovery().RESTClient().Get().AbsPath(path).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}
