package lab

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Labels that say whose quota a pod uses.
const (
	QueueLabel = "tidemark.dev/queue"
	UserLabel  = "tidemark.dev/user"
)

// PodBuilder describes a pod. Fields without a method can be set directly.
type PodBuilder struct{ corev1.Pod }

// Pod starts a pod in the default namespace that asks Tidemark for one CPU.
func Pod(name string) *PodBuilder {
	p := &PodBuilder{corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec: corev1.PodSpec{SchedulerName: "tidemark", Containers: []corev1.Container{{
			Name: "main", Image: "never-pulled",
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}},
		}}},
	}}
	return p.CPU(1)
}

// Copies returns count pods like this one, named after it and numbered from 1.
func (p *PodBuilder) Copies(count int) []Builder {
	copies := make([]Builder, count)
	for i := range copies {
		pod := &PodBuilder{*p.DeepCopy()}
		pod.Name = fmt.Sprintf("%s-%0*d", p.Name, len(fmt.Sprint(count)), i+1)
		copies[i] = pod
	}
	return copies
}

// In sets the namespace, which is created if need be.
func (p *PodBuilder) In(namespace string) *PodBuilder {
	p.Namespace = namespace
	return p
}

// CPU sets the cores requested.
func (p *PodBuilder) CPU(cores int) *PodBuilder {
	return p.Request(corev1.ResourceCPU, fmt.Sprint(cores))
}

// Request sets the request and the limit of a resource.
func (p *PodBuilder) Request(name corev1.ResourceName, quantity string) *PodBuilder {
	wanted := p.Spec.Containers[0].Resources
	wanted.Requests[name], wanted.Limits[name] = resource.MustParse(quantity), resource.MustParse(quantity)
	return p
}

// Queue names the pod's queue.
func (p *PodBuilder) Queue(path string) *PodBuilder { return p.Label(QueueLabel, path) }

// User names the pod's user.
func (p *PodBuilder) User(name string) *PodBuilder { return p.Label(UserLabel, name) }

// Label sets a label.
func (p *PodBuilder) Label(key, value string) *PodBuilder {
	metav1.SetMetaDataLabel(&p.ObjectMeta, key, value)
	return p
}

// Annotate sets an annotation.
func (p *PodBuilder) Annotate(key, value string) *PodBuilder {
	metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value)
	return p
}

// Select requires a node label.
func (p *PodBuilder) Select(key, value string) *PodBuilder {
	if p.Spec.NodeSelector == nil {
		p.Spec.NodeSelector = map[string]string{}
	}
	p.Spec.NodeSelector[key] = value
	return p
}

// Tolerate tolerates every taint with a key.
func (p *PodBuilder) Tolerate(key string) *PodBuilder {
	p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	return p
}

// Scheduler hands the pod to another scheduler.
func (p *PodBuilder) Scheduler(name string) *PodBuilder {
	p.Spec.SchedulerName = name
	return p
}

// Gate adds a scheduling gate.
func (p *PodBuilder) Gate(name string) *PodBuilder {
	p.Spec.SchedulingGates = append(p.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: name})
	return p
}

// On puts the pod on a node without any scheduler.
func (p *PodBuilder) On(node string) *PodBuilder {
	p.Spec.NodeName = node
	return p
}

// RunFor makes the pod succeed this long after it starts.
func (p *PodBuilder) RunFor(lifetime time.Duration) *PodBuilder {
	return p.Annotate(RunForAnnotation, lifetime.String())
}

// StopAfter keeps the pod terminating this long once it is deleted.
func (p *PodBuilder) StopAfter(delay time.Duration) *PodBuilder {
	return p.Annotate(StopAfterAnnotation, delay.String())
}

func (p *PodBuilder) create(ctx context.Context, plane *ControlPlane) error {
	pods := plane.Client.CoreV1().Pods(p.Namespace)
	_, err := pods.Create(ctx, &p.Pod, metav1.CreateOptions{})
	if apierrors.IsNotFound(err) {
		if err = plane.createNamespace(ctx, p.Namespace); err == nil {
			_, err = pods.Create(ctx, &p.Pod, metav1.CreateOptions{})
		}
	}
	return err
}
