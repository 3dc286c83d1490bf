package doctor

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// usualPriority is the chart's priority for placeholders, and Cluster Autoscaler's default cutoff.
const usualPriority = -10

// autoscalerNamespaces are those in which no tenant can start something that poses as the autoscaler.
var autoscalerNamespaces = []string{cluster.AutoscalerStatusNamespace, "openshift-machine-api"}

// priority is a value, and where it comes from.
type priority struct {
	value  int32
	source string
}

func (p priority) String() string { return fmt.Sprintf("%d (%s)", p.value, p.source) }

// classValue is what a pod that names a class gets today. It is not found if the class does not exist.
func (e *exam) classValue(name string) (value priority, found bool) {
	for _, class := range e.Classes {
		if class.Name == name || name == "" && class.GlobalDefault {
			return priority{class.Value, "PriorityClass " + class.Name}, true
		}
	}
	return priority{0, "no PriorityClass"}, name == ""
}

// userPriority is the lowest among the next user's and those of the users who wait.
func (e *exam) userPriority(h *hub) priority {
	name := ""
	for _, class := range e.Classes {
		if class.Name == h.release+"-default-priority" || class.Labels["component"] == "default-priority" && releaseOf(class.Labels) == h.release {
			name = class.Name
		}
	}
	// A user with no class may be older than the chart's.
	if n := len(h.users); n > 0 && h.users[n-1].PriorityClass != "" {
		name = h.users[n-1].PriorityClass
	}
	lowest, _ := e.classValue(name)
	for _, user := range h.waitingUsers() {
		if user.Priority < lowest.value {
			lowest = priority{user.Priority, "the waiting pod " + user.Name}
		}
	}
	return lowest
}

// cutoff is the priority below which a pod gets no node. Karpenter has none.
func (e *exam) cutoff() priority {
	autoscalers := filter(e.Workloads, func(w *snapshot.Workload) bool {
		trusted := w.Template.Namespace == e.Home || slices.Contains(autoscalerNamespaces, w.Template.Namespace)
		if value, set := w.Settings[snapshot.PriorityCutoff]; set && !trusted && e.options.PriorityCutoff == nil {
			e.note("The priority cutoff %d of %s in %s is not used, since anyone could run that. If it is the cluster's autoscaler, pass --priority-cutoff.",
				value.Number, w.Name, w.Template.Namespace)
		}
		return w.IsAutoscaler && w.Replicas > 0 && trusted
	})
	for _, workload := range autoscalers {
		if value, set := workload.Settings[snapshot.PriorityCutoff]; set {
			return priority{value.Number, value.Source}
		}
	}
	switch {
	case len(autoscalers) > 0:
		return priority{usualPriority, "the default, which " + autoscalers[0].Name + " does not change"}
	case e.options.PriorityCutoff != nil:
		return priority{*e.options.PriorityCutoff, "--priority-cutoff"}
	case e.Autoscaler == nil && slices.ContainsFunc(e.Nodes, func(n *cluster.Node) bool { return n.Labels[cluster.KarpenterPoolLabel] != "" }),
		e.Autoscaler == nil && slices.ContainsFunc(e.Groups, func(g snapshot.Group) bool { return g.Source == cluster.SourceKarpenter }):
		return priority{math.MinInt32, "Karpenter has none"}
	default:
		e.note("Cluster Autoscaler's priority cutoff is assumed to be its default, %d. Pass --priority-cutoff if yours differs.", usualPriority)
		return priority{usualPriority, "assumed: the default"}
	}
}

func (e *exam) checkPriorities() {
	for _, h := range e.hubs {
		if next := h.nextPlaceholder(); next != nil {
			e.checkPriority(h, next)
		}
	}
}

// checkPriority reports the first cause only, since its fix also cures the later ones.
func (e *exam) checkPriority(h *hub, next *snapshot.Pod) {
	users, cutoff := e.userPriority(h), e.cutoff()
	class, exists := e.classValue(next.PriorityClass)
	finding := Finding{Severity: Error, Subject: h.subject()}
	evidence := func(format string, arguments ...any) {
		finding.Evidence = append(finding.Evidence, fmt.Sprintf(format, arguments...))
	}
	values := priorityValues(users.value, cutoff.value)
	remake := func() []Step {
		if !e.owns(h, next.PriorityClass) {
			leave := "PriorityClass " + next.PriorityClass + " is not known to be this release's own, and others may rely on it. " +
				"Leave it, and let the placeholders use the class that the chart makes."
			return []Step{{Text: leave}, values, e.replace(h)}
		}
		return []Step{run("Delete the class, since its value cannot be changed.", "kubectl", "delete", "priorityclass", next.PriorityClass), values, e.replace(h)}
	}
	blocking := filter(h.placeholders, func(pod *snapshot.Pod) bool { return pod.Priority >= users.value })
	starved := filter(h.placeholders, func(pod *snapshot.Pod) bool { return pod.Priority < cutoff.value })

	switch {
	case !exists:
		finding.Code, finding.Summary = PriorityAbsent, "The placeholders name a PriorityClass that does not exist, so no new one can be created."
		evidence("There is no PriorityClass %s.", next.PriorityClass)
		finding.Fix = []Step{values}
		e.find(finding)
		return
	case next.PriorityClass == "" && class.value >= users.value:
		finding.Code, finding.Summary = PriorityAbsent, "The placeholders have no priority of their own, so a user cannot evict one."
		finding.Fix = []Step{values, e.replace(h)}
	case class.value >= users.value:
		finding.Code, finding.Summary = PriorityInverted, "The placeholders' priority is not below the users', so a user cannot evict one."
		finding.Fix = remake()
	case class.value < cutoff.value:
		finding.Code, finding.Summary = BelowCutoff, "The placeholders' priority is below Cluster Autoscaler's cutoff, so it adds no node for them."
		finding.Fix = remake()
		if next.PriorityClass == "" {
			finding.Fix = finding.Fix[1:]
		}
	case len(blocking)+len(starved) > 0:
		finding.Code, finding.Summary = PriorityStale, "The PriorityClass is right, but running placeholders still have an old priority."
		finding.Fix = []Step{e.replace(h)}
	default:
		return
	}

	evidence("A new placeholder gets priority %s.", class)
	if live := slices.Concat(blocking, filter(starved, func(pod *snapshot.Pod) bool { return pod.Priority < users.value })); len(live) > 0 {
		var seen []string
		for _, pod := range live {
			seen = append(seen, strconv.Itoa(int(pod.Priority)))
		}
		evidence("Priority %s is on %s.", some(seen), listPods(live, "placeholder"))
	}
	if finding.Code == BelowCutoff || len(starved) > 0 {
		evidence("The autoscaler's cutoff is %s.", cutoff)
	} else if h.byTidemark() {
		finding.Severity = Warning
		evidence("Tidemark schedules the users, and gives them a placeholder's seat all the same. No other scheduler would.")
	}
	evidence("Users have priority %s.", users)
	if waiting := h.waitingUsers(); len(waiting) > 0 {
		evidence("Waiting now: %s.", listPods(waiting, "user pod"))
	}
	e.find(finding)
}

// owns reports whether a class is the one that a hub's release made for its placeholders. A pod can name
// any class and any release, so the proof must be on the class, which no tenant can write.
func (e *exam) owns(h *hub, name string) bool {
	at := slices.IndexFunc(e.Classes, func(class snapshot.PriorityClass) bool { return class.Name == name })
	if at < 0 || h.release == "" || e.Classes[at].GlobalDefault || !strings.HasSuffix(name, placeholderComponent+"-priority") {
		return false
	}
	class := e.Classes[at]
	if name != h.release+"-"+placeholderComponent+"-priority" && releaseOf(class.Labels) != h.release {
		return false
	}
	if class.ReleaseNamespace != "" {
		return class.ReleaseNamespace == h.namespace
	}
	// Without Helm's annotation, it must be of use to no other namespace.
	elsewhere := func(pod *snapshot.Pod) bool { return pod.PriorityClass == name && pod.Namespace != h.namespace }
	return e.Unread[snapshot.OtherNamespaces] == "" && !slices.ContainsFunc(e.Pods, elsewhere) &&
		!slices.ContainsFunc(e.Workloads, func(w *snapshot.Workload) bool { return elsewhere(w.Template) })
}

func (h *hub) byTidemark() bool {
	if n := len(h.users); n > 0 {
		return h.users[n-1].Managed
	}
	return h.nextPlaceholder().Managed
}

// priorityValues puts placeholders at or above the cutoff, and users above them.
func priorityValues(users, cutoff int32) Step {
	placeholders := max(min(usualPriority, int64(users)-1), int64(cutoff))
	lines := []string{"enabled: true", fmt.Sprint("userPlaceholderPriority: ", placeholders)}
	if placeholders < int64(users) {
		return setValues("scheduling.podPriority", lines...)
	}
	step := setValues("scheduling.podPriority", append(lines,
		fmt.Sprint("imagePullerPriority: ", placeholders+5), fmt.Sprint("defaultPriority: ", placeholders+10))...)
	step.Text += " If Helm cannot change a PriorityClass of this release, delete the one that it names."
	return step
}
