package doctor

import (
	"encoding/json"
	"fmt"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// The chart's default memory guarantee, "1G", as Kubernetes reads it and as the hub does.
const (
	chartMemory = 1_000_000_000
	hubMemory   = 1 << 30
)

func (e *exam) checkPlaceholderSizes() {
	for _, h := range e.hubs {
		if next := h.nextPlaceholder(); next != nil {
			e.checkPlaceholderSize(h, next)
		}
	}
}

// checkPlaceholderSize compares with the commonest user, since one large profile makes no seat wrong.
func (e *exam) checkPlaceholderSize(h *hub, next *snapshot.Pod) {
	var wanted resources.List
	var users string
	switch usual := commonest(h.users); {
	case len(usual) > 0:
		wanted = usual[0].Requests
		users = fmt.Sprintf("The commonest size of a user is %s: %s.", describeSize(wanted), listPods(usual, "pod"))
	case next.Requests.Get(resources.Memory) == chartMemory:
		wanted = resources.List{{Name: resources.Memory, Value: hubMemory}}
		users = "No user pod is running. Assumed: users have the chart's default singleuser.memory.guarantee, 1G."
	default:
		e.note("No user pod is running on %s, so its placeholders were compared with none.", h.subject())
		return
	}
	small := filter(h.placeholders, func(pod *snapshot.Pod) bool { return !wanted.FitsIn(pod.Requests) })
	finding := Finding{
		Code: TooSmall, Severity: Warning, Subject: h.subject(),
		Summary: "A placeholder is smaller than a user, so evicting one may not make room on a full node.",
	}
	seat := next.Requests
	switch {
	case !wanted.FitsIn(seat):
		finding.Evidence = []string{fmt.Sprintf("A placeholder requests %s.", describeSize(seat)), users}
		finding.Fix = []Step{setValues("scheduling.userPlaceholder.resources", "requests: "+flowRequests(seat.Covering(wanted)))}
	case len(small) > 0:
		seat = small[0].Requests
		finding.Evidence = []string{fmt.Sprintf("The template is large enough, but not %s, at %s.", listPods(small, "placeholder"), describeSize(seat)), users}
		finding.Fix = []Step{e.replace(h)}
	default:
		return
	}
	if have, need := seat.Get(resources.Memory), wanted.Get(resources.Memory); sameDigits(have, need) {
		finding.Evidence = append(finding.Evidence, fmt.Sprintf(
			"The hub reads G and M as powers of two, and Kubernetes as powers of ten: %d bytes against %d.", need, have))
	}
	e.find(finding)
}

// sameDigits reports whether one text, such as "1.5G" or "512M", reads as both amounts.
func sameDigits(decimal, binary int64) bool {
	const tolerance = 1e-6
	for _, factor := range []float64{(1 << 20) / 1e6, (1 << 30) / 1e9} {
		if off := float64(decimal)*factor/float64(binary) - 1; -tolerance < off && off < tolerance {
			return true
		}
	}
	return false
}

func (e *exam) checkPlaceholderNodes() {
	for _, h := range e.hubs {
		if len(h.users) == 0 {
			continue
		}
		strays, nodes := e.strays(h.placeholders, h.users)
		if len(strays) == 0 {
			continue
		}
		user := commonest(h.users)[0]
		finding := Finding{
			Code: WrongNodes, Severity: Warning, Subject: h.subject(),
			Summary: "Placeholders hold seats on nodes that the users cannot use.",
			Evidence: []string{
				fmt.Sprintf("On %s: %s.", some(nodes), listPods(strays, "placeholder")),
				fmt.Sprintf("Selectors, affinity or taints keep every user off: %s.", listPods(h.users, "pod")),
			},
		}
		if outdated, _ := e.strays(strays, []*snapshot.Pod{h.nextPlaceholder()}); len(outdated) < len(strays) {
			finding.Fix = []Step{placeLike(user)}
		}
		finding.Fix = append(finding.Fix, e.replace(h))
		e.find(finding)
	}
}

// placeLike sets the values from which the chart places users and placeholders alike.
func placeLike(user *snapshot.Pod) Step {
	// JSON is YAML, and plain data cannot fail to encode.
	flow := func(value any) string {
		text, _ := json.Marshal(value)
		return string(text)
	}
	lines := []string{"nodeSelector: " + flowMap(user.NodeSelector)}
	if user.NodeAffinity != nil {
		lines = append(lines, nested("extraNodeAffinity", "required: "+flow(user.NodeAffinity.NodeSelectorTerms))...)
	}
	var extra []string
	for _, toleration := range user.Tolerations {
		if toleration.TolerationSeconds == nil && toleration.Key != chartPlacement.Tolerations[0].Key && toleration.Key != chartPlacement.Tolerations[1].Key {
			extra = append(extra, "  - "+flow(toleration))
		}
	}
	if extra == nil {
		lines = append(lines, "extraTolerations: []")
	} else {
		lines = append(append(lines, "extraTolerations:"), extra...)
	}
	step := setValues("singleuser", lines...)
	step.Text += " Placeholders follow these, and ignore profileList and hub.config."
	return step
}
