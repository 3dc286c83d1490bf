package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/preview"
)

// maxNamed bounds the pods that are named under one heading.
const maxNamed = 10

// unrehearsed is the keys of tidemark.yaml whose effects a rehearsal lacks, in whole or in part.
var unrehearsed = map[string]string{
	"budgets": "A budget counts as spent only if 80% of its present hours are used: `tidemark budgets` has the figures.",
	"buffers": "Buffers are not rehearsed: `tidemark buffers` previews a file's windows.",
	"culling": "Culling is not rehearsed: try it with dryRun first.",
}

func printPreview(p *cli.Printer, found *preview.Preview) {
	if len(found.Edits) == 0 {
		p.Line("No key would change.")
	}
	notes := map[string]bool{}
	for _, edit := range found.Edits {
		printEdit(p, edit)
		if section, _, _ := strings.Cut(edit.Key, "."); edit.Of == config.SettingsFile && unrehearsed[section] != "" {
			notes[unrehearsed[section]] = true
		}
	}

	printSection(p, "Queue objects that are refused", found.Refused, func(r preview.Refusal) (string, string) { return string(r.Reason), r.Name + ": " + r.Message })
	printSection(p, "Stranded", found.Stranded, func(a preview.Affected) (string, string) {
		if a.Pod.Running {
			return queueOf(a.Pod) + ", running: they go on, but " + a.Why, nameOf(a.Pod)
		}
		return queueOf(a.Pod) + ", waiting: " + a.Why, nameOf(a.Pod)
	})
	if len(found.OverQuota) > 0 {
		p.Line("\nNewly over quota. That stops no pod, and starts none that needs more:")
	}
	for _, over := range found.OverQuota {
		names := make([]string, len(over.Pods))
		for i, pod := range over.Pods {
			names[i] = nameOf(pod)
		}
		printGroup(p, over.String(), names)
	}
	printSection(p, "Preempted", found.Preempted, func(v preview.Preempted) (string, string) {
		name := nameOf(v.Pod)
		if v.By != (schemas.Pod{}) {
			name += ", for " + v.By.Namespace + "/" + v.By.Name
		}
		if after := time.Duration(v.AfterSeconds) * time.Second; after > 0 {
			name += ", after " + wording.Roughly(after)
		}
		return queueOf(v.Pod) + ", with the cause " + string(v.Cause), name
	})
	printSection(p, "Moved. A running pod stays in its queue until it ends", found.Moved, func(a preview.Affected) (string, string) {
		return queueOf(a.Pod) + ": " + a.Why, nameOf(a.Pod)
	})
	printSection(p, "Waiting pods", found.Waiting, func(w preview.Waiting) (string, string) {
		return fmt.Sprintf("%s: %s -> %s", queueOf(w.Pod), cmp.Or(w.Before, "no reason yet"), cmp.Or(w.After, "no reason yet")), nameOf(w.Pod)
	})

	if len(found.Edits) > 0 || found.Harms() {
		p.Line("\n%s stranded, %s newly exceeded, %s preempted.",
			wording.Count(len(found.Stranded), "pod"), wording.Count(len(found.OverQuota), "limit"), wording.Count(len(found.Preempted), "pod"))
	}
	for _, note := range slices.Sorted(maps.Keys(notes)) {
		p.Line("%s", note)
	}
}

func printEdit(p *cli.Printer, edit preview.Edit) {
	subject := strings.TrimSpace(edit.Of + " " + edit.Key)
	switch {
	case edit.Before == "":
		p.Line("+ %s", strings.TrimSuffix(subject+": "+edit.After, ": {}"))
	case edit.After == "":
		p.Line("- %s", strings.TrimSuffix(subject+": "+edit.Before, ": {}"))
	default:
		p.Line("~ %s: %s -> %s", subject, edit.Before, edit.After)
	}
}

// printSection groups pods under what is said of them.
func printSection[T any](p *cli.Printer, title string, items []T, describe func(T) (heading, name string)) {
	groups := map[string][]string{}
	for _, item := range items {
		heading, name := describe(item)
		groups[heading] = append(groups[heading], name)
	}
	if len(groups) > 0 {
		p.Line("\n%s:", title)
	}
	for _, heading := range slices.Sorted(maps.Keys(groups)) {
		printGroup(p, heading, groups[heading])
	}
}

func printGroup(p *cli.Printer, heading string, names []string) {
	p.Line("  %s", heading)
	for _, name := range names[:min(len(names), maxNamed)] {
		p.Line("    %s", name)
	}
	if more := len(names) - maxNamed; more > 0 {
		p.Line("    and %d more, which -o json names", more)
	}
}

func queueOf(pod preview.Pod) string { return cmp.Or(pod.Queue, "no queue") }

func nameOf(pod preview.Pod) string {
	if pod.User == "" {
		return pod.Namespace + "/" + pod.Name
	}
	return pod.Namespace + "/" + pod.Name + " (" + pod.User + ")"
}
