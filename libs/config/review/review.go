// Package review compares the configuration with the cluster. The watcher publishes its problems
// for `tidemark status`, and `tidemark doctor` finds the same ones in its own snapshot. It is pure.
package review

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// maxOfAKind bounds the problems listed for one code, so that all fit one record.
const maxOfAKind = 10

// Cluster is what the configuration is compared with.
type Cluster struct {
	// Resources holds the names that a node, a discovered pool or a DeviceClass offers, or a pod requests.
	Resources  []string
	Namespaces []*cluster.Namespace
}

// Problems returns all that is wrong, the refusal first. With a nil cluster, it returns only that.
func Problems(verdict config.Verdict, seen *Cluster) []state.Problem {
	problems := refusal(verdict)
	if verdict.Config == nil || seen == nil {
		return problems
	}
	namespaces := slices.SortedFunc(slices.Values(seen.Namespaces), func(a, b *cluster.Namespace) int { return cmp.Compare(a.Name, b.Name) })
	tree := queues.New(verdict.Config)
	for _, namespace := range namespaces {
		tree.SetNamespace(namespace.Name, namespace)
	}
	return slices.Concat(problems,
		bounded(unreadableQuotas(tree, namespaces)),
		bounded(unknownResources(verdict.Config, seen.Resources, namespaces)),
		bounded(unknownQueues(&verdict.Config.Settings, tree, namespaces)))
}

func refusal(verdict config.Verdict) (problems []state.Problem) {
	outcome := "The configuration is refused, and the last good one stays in force"
	if verdict.Config == nil {
		outcome = "The configuration is refused, and nothing is scheduled"
	}
	for _, refused := range verdict.Problems.Errors() {
		problems = append(problems, state.Problem{
			Code: state.ProblemConfigRefused, Message: fmt.Sprintf("%s: %s: %s", outcome, refused.Place(), refused.Message), Fix: refused.Fix, Failing: true,
		})
	}
	problems = bounded(problems)
	if verdict.NoLastGood != nil {
		problems = append(problems, state.Problem{
			Code: state.ProblemConfigRefused, Message: fmt.Sprint("No last good configuration can stand in: ", verdict.NoLastGood), Failing: true,
		})
	}
	return problems
}

func unreadableQuotas(tree *queues.Tree, namespaces []*cluster.Namespace) (problems []state.Problem) {
	for _, namespace := range namespaces {
		for _, problem := range queues.NamespaceProblems(namespace) {
			problems = append(problems, state.Problem{
				Code: state.ProblemNamespaceQuota, Message: "In the namespace " + namespace.Name + ", " + problem,
				Fix: "correct or remove the annotation", Failing: tree.StopsPods(namespace.Name),
			})
		}
	}
	return problems
}

// unknownQueues does not fail, since the queue or its namespace may be yet to come.
func unknownQueues(settings *config.Settings, tree *queues.Tree, namespaces []*cluster.Namespace) (problems []state.Problem) {
	names := make([]string, len(namespaces))
	for i, namespace := range namespaces {
		names[i] = namespace.Name
	}
	for _, mention := range settings.QueueMentions() {
		if tree.MayExist(*mention.Path, names) {
			continue
		}
		fix := "correct its path, or add it to " + config.QueuesFile
		if meant := wording.Closest(*mention.Path, tree.Paths()); meant != "" {
			fix = "did you mean " + meant + "?"
		}
		problems = append(problems, state.Problem{
			Code: state.ProblemUnknownQueue, Fix: fix,
			Message: fmt.Sprintf("In %s, %s names the queue %.200s, which does not exist", config.SettingsFile, mention.Key, *mention.Path),
		})
		if len(problems) > maxOfAKind {
			break
		}
	}
	return problems
}

func bounded(problems []state.Problem) []state.Problem {
	if len(problems) <= maxOfAKind {
		return problems
	}
	failing := slices.ContainsFunc(problems[maxOfAKind:], func(p state.Problem) bool { return p.Failing })
	return append(problems[:maxOfAKind], state.Problem{Code: problems[0].Code, Message: "There are more of this kind", Failing: failing})
}
