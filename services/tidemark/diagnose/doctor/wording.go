package doctor

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// maxExamples bounds the names in one line of evidence.
const maxExamples = 3

var (
	plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)
	plainYAML = regexp.MustCompile(`^[a-zA-Z][\w./-]*$`)
	// Helm reads YAML 1.1, in which these are not text.
	yamlKeywords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
)

// shell writes a command in which each word stays one word.
func shell(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// scalar writes text as a YAML string. Go's escapes are among YAML's.
func scalar(text string) string {
	if plainYAML.MatchString(text) && !slices.Contains(yamlKeywords, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text)
}

func flowMap(values map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, scalar(key)+": "+scalar(values[key]))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

func flowRequests(size resources.List) string {
	values := map[string]string{}
	for _, amount := range seatSize(size) {
		quantity := amount.Quantity()
		values[amount.Name] = quantity.String()
	}
	return flowMap(values)
}

func flowToleration(taint corev1.Taint) string {
	if taint.Value == "" {
		return fmt.Sprintf("{key: %s, operator: Exists, effect: %s}", scalar(taint.Key), scalar(string(taint.Effect)))
	}
	return fmt.Sprintf("{key: %s, value: %s, effect: %s}", scalar(taint.Key), scalar(taint.Value), scalar(string(taint.Effect)))
}

// nested writes lines under a dotted path of keys.
func nested(path string, lines ...string) (yaml []string) {
	indent := ""
	for key := range strings.SplitSeq(path, ".") {
		yaml, indent = append(yaml, indent+key+":"), indent+"  "
	}
	for _, line := range lines {
		yaml = append(yaml, indent+line)
	}
	return yaml
}

func run(text string, words ...string) Step { return Step{text, Command, []string{shell(words...)}} }

func setValues(path string, lines ...string) Step {
	return Step{"Set these values of the JupyterHub chart, and upgrade the release.", ChartValues, nested(path, lines...)}
}

// seatSize leaves out the slot that every pod takes.
func seatSize(requests resources.List) resources.List {
	return slices.DeleteFunc(slices.Clone(requests), func(a resources.Amount) bool { return a.Name == resources.Pods })
}

func describeSize(requests resources.List) string {
	if size := seatSize(requests); len(size) > 0 {
		return size.String()
	}
	return "nothing"
}

func some(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > maxExamples {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxExamples], ", "), len(names)-maxExamples)
	}
	return strings.Join(names, ", ")
}

// listPods reads like "2 user pods (jhub/jupyter-ada, jhub/jupyter-bo)".
func listPods(pods []*snapshot.Pod, noun string) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Namespace + "/" + pod.Name
	}
	return wording.Count(len(pods), noun) + " (" + some(names) + ")"
}

func rounded(duration time.Duration) string { return wording.Duration(duration.Round(time.Second)) }

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
