package warming

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	nodehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

const (
	defaultImage = "registry.k8s.io/pause:3.10"
	// nobody is the pause image's own user.
	nobody = 65535
	// maxStem keeps a placeholder's name a valid hostname.
	maxStem = 46
)

// podSettings is what every placeholder depends on.
type podSettings struct {
	namespace, image string
	assignsUsers     bool
	pullSecrets      []string
	initImage        string
	// class is nil where the placeholders' PriorityClass does not exist.
	class *cluster.PriorityClass
}

// seat describes a buffer's placeholders, and the pods that they wait for.
type seat struct {
	pool, queue    string
	requests       resources.List
	claimTemplates []string
	// charges is what a placeholder was seen to count toward quota, or nil.
	charges      resources.List
	selector     map[string]string
	affinity     *corev1.NodeAffinity
	tolerations  []corev1.Toleration
	images       []string
	taints       []corev1.Taint
	like         *cluster.Workload
	likeSelector labels.Selector

	template *corev1.Pod
	// revision changes with anything that a placeholder is made from, but for the init image's version.
	revision, stem string
}

// join puts the seat in a pool.
func (s *seat) join(pool Pool) {
	selector := map[string]string{}
	maps.Copy(selector, s.selector)
	maps.Copy(selector, pool.Selector)
	s.selector, s.taints, s.tolerations = selector, pool.Taints, slices.Clone(s.tolerations)
	for _, taint := range pool.Taints {
		s.tolerations = append(s.tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect})
	}
}

func (s *seat) finish(buffer string, settings podSettings) {
	if s.like != nil {
		var err error
		s.likeSelector, err = metav1.LabelSelectorAsSelector(s.like.Selector)
		if err != nil {
			s.likeSelector = labels.Nothing()
		}
	}
	s.template = s.placeholder(buffer, settings)
	// Any release of the init image does the same, so an upgrade of Tidemark gives up no seat and no mark.
	settings.initImage, _ = cluster.SplitImage(settings.initImage)
	digest := sha256.New()
	// Neither can fail to encode. A pod keeps the priority that its class had when it was created.
	_ = json.NewEncoder(digest).Encode([]any{s.placeholder(buffer, settings), settings.class})
	s.revision = hex.EncodeToString(digest.Sum(nil)[:4])
	s.template.Labels[cluster.RevisionLabel] = s.revision
	s.stem = strings.ReplaceAll(buffer[:min(len(buffer), maxStem)], ".", "-") + "-" + s.revision
}

// name is the same in every term, so a create that is repeated makes no second pod.
func (s *seat) name(number int) string { return fmt.Sprintf("%s-%d", s.stem, number) }

func (s *seat) pod(name string) *corev1.Pod {
	pod := s.template.DeepCopy()
	pod.Name = name
	return pod
}

func (s *seat) placeholder(buffer string, settings podSettings) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: settings.namespace,
			Labels:    map[string]string{cluster.BufferLabel: buffer, "app.kubernetes.io/managed-by": "tidemark"},
			// Cluster Autoscaler would otherwise keep a node for a pod that has no controller.
			Annotations: map[string]string{cluster.SafeToEvictAnnotation: "true"},
		},
		Spec: corev1.PodSpec{
			SchedulerName: cluster.SchedulerName, NodeSelector: s.selector, Tolerations: s.tolerations,
			RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{container("seat", settings.image)},
		},
	}
	for _, name := range settings.pullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	if s.queue != "" {
		pod.Annotations[cluster.QueueKey] = s.queue
	}
	if s.affinity != nil {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: s.affinity}
	}
	if settings.class != nil {
		pod.Spec.PriorityClassName = settings.class.Name
	}
	// The kubelet starts no image whose user is root or a name, unless it is given another.
	if !settings.assignsUsers {
		pod.Spec.SecurityContext.RunAsUser = new(int64(nobody))
	}
	// Devices and huge pages need a limit that equals the request, and the rest come to no harm.
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: s.requests.Kubernetes(), Limits: s.requests.Kubernetes()}
	for i, template := range s.claimTemplates {
		name := fmt.Sprint("claim-", i)
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: name, ResourceClaimTemplateName: &template})
		pod.Spec.Containers[0].Resources.Claims = append(pod.Spec.Containers[0].Resources.Claims, corev1.ResourceClaim{Name: name})
	}
	addPulls(&pod.Spec, s.images, settings.initImage)
	return pod
}

func container(name, image string) corev1.Container {
	return corev1.Container{Name: name, Image: image, SecurityContext: &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}}
}

func tolerates(tolerations []corev1.Toleration, taints []corev1.Taint) bool {
	_, barred := nodehelpers.FindMatchingUntoleratedTaint(logr.Discard(), taints, tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule
	}, true)
	return !barred
}
