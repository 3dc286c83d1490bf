package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/config/review"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// cullerPrefix starts the code of every problem of the culler, also of one that a later release adds.
const cullerPrefix = "culler-"

// reviewConfig finds what the watcher would, and `tidemark status` show.
func (e *exam) reviewConfig() {
	verdict := config.Verdict{Config: e.Config, Problems: e.ConfigProblems, NoLastGood: e.NoLastGood}
	if verdict.Refused() && !e.LastGood {
		verdict.Config = nil
	}
	seen := &review.Cluster{Namespaces: e.Namespaces}
	note := func(object any) {
		for _, amount := range review.ResourcesOf(object) {
			if !slices.Contains(seen.Resources, amount.Name) {
				seen.Resources = append(seen.Resources, amount.Name)
			}
		}
	}
	for _, node := range e.Nodes {
		note(node)
	}
	for _, group := range e.Groups {
		note(group.NodeGroup)
	}
	for _, class := range e.DeviceClasses {
		note(class)
	}
	for _, pod := range e.Pods {
		note(pod.Pod)
	}
	e.problems = append(review.Problems(verdict, seen), review.QueueObjects(e.Queues)...)
	e.withoutNamespaces = review.Problems(verdict, &review.Cluster{Resources: seen.Resources})
}

func (e *exam) problemsOf(code Code) []state.Problem {
	return filter(e.problems, func(problem state.Problem) bool { return Code(problem.Code) == code })
}

// reported returns some of the running Tidemark's problems.
func (e *exam) reported(codes ...Code) []state.Problem {
	return filter(e.Reported, func(problem state.Problem) bool { return slices.Contains(codes, Code(problem.Code)) })
}

func (e *exam) configSubject() string { return "configmap " + e.Home + "/" + config.ConfigMapName }

func (e *exam) checkConfig() {
	validate := shell("kubectl", "-n", e.Home, "get", "configmap", config.ConfigMapName, "-o", "yaml") + " | tidemark validate -"
	problems := e.problemsOf(InvalidConfig)
	if len(problems) == 0 {
		if warnings := len(e.ConfigProblems); warnings > 0 {
			e.note("The configuration is valid, with %s: %s", wording.Count(warnings, "warning"), validate)
		}
		return
	}
	finding := Finding{Code: InvalidConfig, Severity: Error, Subject: e.configSubject(), Summary: "Tidemark refuses all of the configuration."}
	for _, problem := range problems {
		finding.Evidence = append(finding.Evidence, problem.String())
	}
	if e.LastGood {
		finding.Summary += " The other checks read the last good one."
		finding.Fix = []Step{run("See what is in force.", "kubectl", "-n", e.Home, "get", "configmap", config.LastGoodName, "-o", "yaml")}
	}
	finding.Fix = append(finding.Fix, Step{"Correct the ConfigMap, or the chart's values that make it, and check the result.", Command, []string{validate}})
	e.find(finding)
}

func (e *exam) checkResourceNames() {
	const outcome = " names a resource that the cluster does not have, so it may limit nothing."
	inFiles := func(problem state.Problem) bool { return slices.Contains(e.withoutNamespaces, problem) }
	e.findEach(filter(e.problemsOf(UnknownResource), inFiles), e.configSubject(), "The configuration"+outcome)
	e.findEach(slices.DeleteFunc(e.problemsOf(UnknownResource), inFiles), "namespaces", "An annotation"+outcome)
}

func (e *exam) checkQueueNames() {
	e.findEach(e.problemsOf(UnknownQueue), e.configSubject(), "A setting names a queue that does not exist, so it applies to no pod.")
}

func (e *exam) checkQueueObjects() {
	refused := slices.Clone(e.problemsOf(RefusedQueue))
	for i := range refused {
		refused[i].Fix = cmp.Or(refused[i].Fix, "correct the Queue with kubectl edit, or delete it")
	}
	e.findEach(refused, "queues", "A Queue object is refused, so what it now says is not in force.")
	e.findEach(e.problemsOf(DeletedQueue), "queues", "A Queue object is gone, and its limits still hold.")
}

func (e *exam) checkNamespaceQuotas() {
	e.findEach(e.problemsOf(NamespaceQuota), "namespaces", "An annotation cannot be read. Pods that it would limit or place do not start.")
}

func (e *exam) checkCuller() {
	e.findEach(filter(e.Reported, func(problem state.Problem) bool { return strings.HasPrefix(problem.Code, cullerPrefix) }),
		string(state.Culler), "The culler cannot do all that it was told to.")
}

func (e *exam) findEach(problems []state.Problem, subject, summary string) {
	for _, problem := range problems {
		finding := Finding{Code: Code(problem.Code), Severity: Warning, Subject: subject, Summary: summary, Evidence: []string{problem.Message}, Fix: []Step{}}
		if problem.Failing {
			finding.Severity = Error
		}
		if problem.Fix != "" {
			finding.Fix = []Step{{Text: problem.Fix}}
		}
		e.find(finding)
	}
}
