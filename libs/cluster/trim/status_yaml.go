package trim

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// statusReader walks the tree itself. The library's decoder compares each key of a mapping with every other,
// and makes an error of each pair that is equal, so a few thousand lines would use up the watcher's memory.
type statusReader struct{ yamlfile.Report }

func parseYAMLStatus(text string) ([]reportedGroup, error) {
	var r statusReader
	var status map[string]*yaml.Node
	if content := []byte(text); r.CheckSeparators(content, maxStatusSeparators) {
		status = r.mapping(r.ReadDocument(content))
	}
	var groups []reportedGroup
	list := r.expect(status["nodeGroups"], yaml.SequenceNode)
	if list != nil {
		if len(list.Content) > maxStatusGroups {
			return nil, errTooManyGroups
		}
		for _, group := range list.Content {
			groups = append(groups, r.group(r.mapping(group)))
		}
	}
	switch state := r.text(status["autoscalerStatus"]); {
	case r.Failed():
		problems := r.Problems()
		first := problems[slices.IndexFunc(problems, func(p yamlfile.Problem) bool { return p.Line > 0 })]
		return nil, fmt.Errorf("line %d: %s", first.Line, first.Message)
	case state == "" && list == nil:
		return nil, errors.New("it has neither autoscalerStatus nor nodeGroups")
	}
	return groups, nil
}

func (r *statusReader) group(group map[string]*yaml.Node) reportedGroup {
	health, scaleUp := r.mapping(group["health"]), r.mapping(group["scaleUp"])
	backoff := r.mapping(scaleUp["backoffInfo"])
	return reportedGroup{
		name: r.text(group["name"]), min: r.text(health["minSize"]), max: r.text(health["maxSize"]),
		longUnregistered: r.text(r.mapping(health["nodeCounts"])["longUnregistered"]),
		scaleUp:          r.text(scaleUp["status"]), errorCode: r.text(backoff["errorCode"]), errorMessage: r.text(backoff["errorMessage"]),
	}
}

// expect returns nil for a value that is absent, empty or of another kind. Only the last is an error.
func (r *statusReader) expect(node *yaml.Node, kind yaml.Kind) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch {
	case node == nil || yamlfile.IsNull(node):
		return nil
	case node.Kind != kind:
		r.ErrorAt(yamlfile.PositionOf(node), "%s is not what Cluster Autoscaler writes there", yamlfile.Describe(node))
		return nil
	}
	return node
}

func (r *statusReader) mapping(node *yaml.Node) map[string]*yaml.Node {
	if node = r.expect(node, yaml.MappingNode); node == nil {
		return nil
	}
	values := map[string]*yaml.Node{}
	for _, pair := range r.Pairs(node) {
		values[pair.Key.Value] = pair.Value
	}
	return values
}

func (r *statusReader) text(node *yaml.Node) string {
	if node = r.expect(node, yaml.ScalarNode); node == nil {
		return ""
	}
	return node.Value
}
