package doctor

import (
	"fmt"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
)

const maxProblems = 10

func (e *exam) checkConfig() {
	validate := shell("kubectl", "-n", e.Home, "get", "configmap", config.ConfigMapName, "-o", "yaml") + " | tidemark validate -"
	problems := e.ConfigProblems.Errors()
	if len(problems) == 0 {
		if warnings := len(e.ConfigProblems); warnings > 0 {
			e.note("The configuration is valid, with %s: %s", count(warnings, "warning"), validate)
		}
		return
	}
	finding := Finding{
		Code: InvalidConfig, Severity: Error, Subject: "configmap " + e.Home + "/" + config.ConfigMapName,
		Summary: "The configuration is invalid, so Tidemark refuses all of it.",
		Fix: []Step{
			run("Correct it.", "kubectl", "-n", e.Home, "edit", "configmap", config.ConfigMapName),
			{"Check the result.", Command, []string{validate}},
		},
	}
	for _, problem := range problems[:min(len(problems), maxProblems)] {
		finding.Evidence = append(finding.Evidence, problem.String())
	}
	if more := len(problems) - maxProblems; more > 0 {
		finding.Evidence = append(finding.Evidence, fmt.Sprintf("And %d more.", more))
	}
	if e.LastGood {
		finding.Evidence = append(finding.Evidence, "The last good configuration stays in force, and the other checks read that one.")
	}
	e.find(finding)
}

func (e *exam) checkStatus() {
	if e.Autoscaler == nil || e.Autoscaler.Problem == "" {
		return
	}
	const namespace, name = cluster.AutoscalerStatusNamespace, cluster.AutoscalerStatusName
	e.find(Finding{
		Code: UnreadableStatus, Severity: Warning, Subject: "configmap " + namespace + "/" + name,
		Summary:  "Cluster Autoscaler's status cannot be understood, so its limits are unknown and pods are marked whether or not a pool can grow.",
		Evidence: []string{"Reading it failed: " + e.Autoscaler.Problem + "."},
		Fix: []Step{
			run("Look at it. It should be YAML, or the text of releases before 1.30.", "kubectl", "-n", namespace, "get", "configmap", name, "-o", "jsonpath={.data.status}"),
			run("If it is damaged or left over, delete it. A running autoscaler writes it anew.", "kubectl", "-n", namespace, "delete", "configmap", name),
		},
	})
}

func (e *exam) checkPoolObjects() {
	for _, group := range e.Groups {
		if group.Problem == "" {
			continue
		}
		edit := []string{"kubectl", "edit", group.Resource, group.Name}
		if group.Namespace != "" {
			edit = append(edit, "-n", group.Namespace)
		}
		e.find(Finding{
			Code: UnreadablePool, Severity: Warning, Subject: group.ID(),
			Summary:  "The object cannot be understood, so its pool is taken to fit any pod and to have no maximum.",
			Evidence: []string{"Reading it failed: " + group.Problem + "."},
			Fix:      []Step{run("Correct it.", edit...)},
		})
	}
}
