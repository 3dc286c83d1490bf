package drafting

import (
	_ "embed"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// The scenario is a template and not a struct, since its comments are what tells an operator how to go on.
//
//go:embed scenario.yaml.tmpl
var scenarioText string

var scenarioTemplate = template.Must(template.New("scenario").Funcs(template.FuncMap{
	"duration": wording.Duration, "count": wording.Count[int], "labels": flowMap, "workload": func() string { return WorkloadName },
	"number": func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) },
	"amounts": func(list resources.List) string {
		figures := map[string]string{}
		for _, amount := range list {
			figures[amount.Name] = amount.Figure()
		}
		return flowMap(figures)
	},
}).Parse(scenarioText))

// WriteScenario writes the scenario as YAML.
func (d *Draft) WriteScenario(to io.Writer) error { return scenarioTemplate.Execute(to, d) }

func flowMap(values map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, strconv.Quote(key)+": "+strconv.Quote(values[key]))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}
