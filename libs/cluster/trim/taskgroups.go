package trim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

const (
	taskGroupAnnotation  = yuniKornPrefix + "task-group-name"
	taskGroupsAnnotation = yuniKornPrefix + "task-groups"
	policyAnnotation     = yuniKornPrefix + "schedulingPolicyParameters"
	timeoutParameter     = "placeholderTimeoutInSeconds"
	// maxTaskGroupsBytes is tighter than the API server's limit, since every member's record may repeat the groups.
	maxTaskGroupsBytes = 64 << 10
)

// taskGroup is an element of taskGroupsAnnotation.
type taskGroup struct {
	Name                      string
	MinMember                 int
	MinResource               map[string]json.RawMessage
	Labels                    map[string]string
	NodeSelector              map[string]string
	Tolerations               []corev1.Toleration
	Affinity                  *corev1.Affinity
	TopologySpreadConstraints []corev1.TopologySpreadConstraint
}

func yuniKornForm(pod *corev1.Pod, spec *cluster.GangSpec) (_ *cluster.Member, err error) {
	role, groups := pod.Annotations[taskGroupAnnotation], pod.Annotations[taskGroupsAnnotation]
	if role == "" && groups == "" {
		return nil, nil
	}
	member := &cluster.Member{Form: cluster.FormYuniKorn, Gang: applicationID(pod), Role: role}
	if member.Gang == "" {
		return member, fmt.Errorf("a pod with YuniKorn's task groups needs the label %s or applicationId, which names its gang", yuniKornApplication)
	}
	if groups != "" {
		if spec.Roles, err = parseTaskGroups(groups); err != nil {
			return member, err
		}
		if spec.Roles == nil {
			spec.Size = 1 // No group needs a member, so these are ordinary pods.
		}
	}
	spec.VacancySeconds, err = placeholderTimeout(pod.Annotations[policyAnnotation])
	return member, err
}

func parseTaskGroups(text string) ([]cluster.GangRole, error) {
	const what = "the annotation " + taskGroupsAnnotation
	if len(text) > maxTaskGroupsBytes {
		return nil, fmt.Errorf("%s is longer than %d KiB", what, maxTaskGroupsBytes>>10)
	}
	var groups []taskGroup
	if err := json.Unmarshal([]byte(text), &groups); err != nil {
		if mismatch := new(json.UnmarshalTypeError); errors.As(err, &mismatch) {
			return nil, fmt.Errorf("%s has an unexpected %.40s for %.80s", what, mismatch.Value, cmp.Or(mismatch.Field, "its list of groups"))
		}
		return nil, fmt.Errorf("%s is not JSON: %w", what, err)
	}
	if len(groups) > cluster.MaxGangRoles {
		return nil, fmt.Errorf("%s has more than %d roles", what, cluster.MaxGangRoles)
	}
	roles := make([]cluster.GangRole, len(groups))
	for i, group := range groups {
		var err error
		if roles[i], err = group.role(); err != nil {
			return nil, fmt.Errorf("in %s, the group %.40q has %w", what, group.Name, err)
		}
	}
	return soundRoles(what, roles)
}

// role reads the group as the pod that it describes.
func (g *taskGroup) role() (cluster.GangRole, error) {
	role := cluster.GangRole{Name: g.Name, Size: g.MinMember}
	if len(g.MinResource) == 0 {
		return role, nil
	}
	quantities, err := parseQuantities(g.MinResource)
	if err != nil {
		return role, fmt.Errorf("a minResource in which %w", err)
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: g.Labels}, Spec: corev1.PodSpec{
		SchedulerName: cluster.SchedulerName, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: quantities}}},
		NodeSelector: g.NodeSelector, Tolerations: g.Tolerations, Affinity: g.Affinity, TopologySpreadConstraints: g.TopologySpreadConstraints,
	}}
	return roleLike(role, pod)
}

// roleLike gives a role the requests and the constraints of a pending pod that no API server has checked.
func roleLike(role cluster.GangRole, pod *corev1.Pod) (cluster.GangRole, error) {
	requests, excess := podRequests(pod)
	role.Requests, role.Constraints = requests, podConstraints(pod, excess)
	if role.Constraints == nil {
		return role, nil
	}
	if role.Constraints.Unsupported != "" {
		return role, errors.New(role.Constraints.Unsupported)
	}
	return role, checkConstraints(role.Constraints)
}

func parseQuantities(values map[string]json.RawMessage) (corev1.ResourceList, error) {
	quantities := make(corev1.ResourceList, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if len(validation.IsQualifiedName(name)) > 0 {
			return nil, fmt.Errorf("%.40q is not the name of a resource", name)
		}
		quantity, err := parseQuantity(strings.Trim(string(values[name]), `"`))
		if err != nil {
			return nil, err
		}
		quantities[corev1.ResourceName(name)] = quantity
	}
	return quantities, nil
}

// checkConstraints refuses what placement relies on the API server to refuse in a pod.
func checkConstraints(c *cluster.Constraints) error {
	if _, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchLabels: c.NodeSelector}); err != nil {
		return errors.New("a nodeSelector that is not valid")
	}
	if affinity := c.NodeAffinity; affinity != nil {
		_, err := nodeaffinity.NewPreferredSchedulingTerms(affinity.PreferredDuringSchedulingIgnoredDuringExecution)
		if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; err == nil && required != nil {
			_, err = nodeaffinity.NewNodeSelector(required)
		}
		if err != nil {
			return errors.New("a node affinity that is not valid")
		}
	}
	valid := func(key string, selectors ...*metav1.LabelSelector) bool {
		return len(validation.IsQualifiedName(key)) == 0 && !slices.ContainsFunc(selectors, func(selector *metav1.LabelSelector) bool {
			_, err := metav1.LabelSelectorAsSelector(selector)
			return err != nil
		})
	}
	for _, term := range slices.Concat(c.Affinity, c.AntiAffinity) {
		if !valid(term.TopologyKey, term.Selector, term.NamespaceSelector) {
			return errors.New("a term of pod affinity or anti-affinity that is not valid")
		}
	}
	for _, spread := range c.Spread {
		if !valid(spread.TopologyKey, spread.Selector) || spread.MaxSkew < 1 || spread.MinDomains < 0 {
			return errors.New("a topology spread constraint that is not valid")
		}
	}
	return nil
}

// placeholderTimeout returns 0 where there is none, which is also how YuniKorn is asked for its default. A very long one means never, and is cut.
func placeholderTimeout(parameters string) (seconds int, err error) {
	const most = int(cluster.MaxGangTimeout / time.Second)
	for parameter := range strings.FieldsSeq(parameters) {
		if text, is := strings.CutPrefix(parameter, timeoutParameter+"="); is {
			if seconds, err = strconv.Atoi(text); err != nil || seconds < 0 {
				return 0, fmt.Errorf("in the annotation %s, %s is %.40q, which is not a number of seconds", policyAnnotation, timeoutParameter, text)
			}
		}
	}
	return min(seconds, most), nil
}
