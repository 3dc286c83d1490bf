package snapshot

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/plaintext"
)

// Workload is a Deployment, a StatefulSet or a CronJob: pods that may not exist at the moment.
type Workload struct {
	// Name reads like "deployment/web".
	Name     string
	Replicas int32
	// Template is the pod that it would make, without what admission adds, such as the priority.
	Template *Pod
	// IsAutoscaler is true if it runs Cluster Autoscaler.
	IsAutoscaler bool
	// Settings holds what its arguments say, and for a hub the ConfigMaps that it mounts.
	Settings map[Setting]Value

	configMaps []string
}

// Setting is a number that another program was configured with. Nothing else of its
// configuration is kept, since that may hold credentials.
type Setting string

// The settings.
const (
	PriorityCutoff Setting = "expendable-pods-priority-cutoff"
	// StartTimeout is in seconds.
	StartTimeout Setting = "start_timeout"
	SpawnLimit   Setting = "concurrent_spawn_limit"
	FailureLimit Setting = "consecutive_failure_limit"
)

// Value is a setting's number, and the object that gave it.
type Value struct {
	Number int32
	Source string
}

// Only a plain number is taken, from an argument or from a line of Python that is not indented:
// anything else may depend on code.
var settingPatterns = map[Setting]*regexp.Regexp{
	PriorityCutoff: regexp.MustCompile(`(?:^|\s)--expendable-pods-priority-cutoff[=\s](-?\d+)(?:\s|$)`),
	StartTimeout:   regexp.MustCompile(`(?m)^(?:--|c\.)(?:Kube)?Spawner\.start_timeout *[=\n] *(\d+)[ \t\r]*(?:#.*)?$`),
	FailureLimit:   regexp.MustCompile(`(?m)^(?:--|c\.)(?:Kube)?Spawner\.consecutive_failure_limit *[=\n] *(\d+)[ \t\r]*(?:#.*)?$`),
	SpawnLimit:     regexp.MustCompile(`(?m)^(?:--|c\.)JupyterHub\.concurrent_spawn_limit *[=\n] *(\d+)[ \t\r]*(?:#.*)?$`),
}

// NewWorkload trims a workload of a kind such as "deployment". No number of replicas means one.
func NewWorkload(kind string, object *metav1.ObjectMeta, replicas *int32, template *corev1.PodTemplateSpec) *Workload {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: *template.Spec.DeepCopy()}
	pod.Namespace, pod.Name = object.Namespace, object.Name
	w := &Workload{Name: kind + "/" + object.Name, Replicas: ptr.Deref(replicas, 1), Settings: map[Setting]Value{}}
	trim.DefaultRequests(&pod.Spec)
	for _, container := range pod.Spec.Containers {
		w.IsAutoscaler = w.IsAutoscaler || strings.Contains(container.Image, "/cluster-autoscaler") ||
			len(container.Command) > 0 && strings.HasSuffix(container.Command[0], "cluster-autoscaler")
	}
	w.Template = NewPod("", pod)
	if !w.IsAutoscaler && !w.Template.IsHub() {
		return w
	}
	for _, container := range pod.Spec.Containers {
		w.scan(strings.Join(slices.Concat(container.Command, container.Args), "\n"), "the arguments of "+w.Name)
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.ConfigMap != nil && w.Template.IsHub() {
			w.configMaps = append(w.configMaps, volume.ConfigMap.Name)
		}
	}
	return w
}

// scan takes from a text the last value of each setting that is not known yet.
func (w *Workload) scan(text, source string) {
	text = plaintext.Of(text)
	for setting, pattern := range settingPatterns {
		matches := pattern.FindAllStringSubmatch(text, -1)
		if _, known := w.Settings[setting]; known || matches == nil {
			continue
		}
		if number, err := strconv.ParseInt(matches[len(matches)-1][1], 10, 32); err == nil {
			w.Settings[setting] = Value{int32(number), source}
		}
	}
}
