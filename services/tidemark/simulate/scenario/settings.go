package scenario

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// openQueues puts each pod in the queue that it names, without limits.
const openQueues = `partitions:
- name: default
  placementrules: [{name: provided, create: true}, {name: fixed, value: root.default, create: true}]
  queues: [{name: root, submitacl: "*"}]
`

// Tree is a mapping of tidemark.yaml, as it was written. Policies and sweeps edit it, and the
// cores read the result as they would an operator's.
type Tree map[string]any

// At returns the mapping under a key, which it adds if need be.
func (t Tree) At(key string) Tree {
	if _, has := t[key].(map[string]any); !has {
		t[key] = map[string]any{}
	}
	return t[key].(map[string]any)
}

// Each returns the mapping under a key, or each of a list of them.
func (t Tree) Each(key string) (trees []Tree) {
	list, _ := t[key].([]any)
	for _, element := range append(slices.Clone(list), t[key]) {
		if mapping, is := element.(map[string]any); is {
			trees = append(trees, mapping)
		}
	}
	return trees
}

// Fix makes a buffer hold so many spare seats.
func (t Tree) Fix(seats int) {
	t["replicas"], t["nodes"], t["forecast"] = seats, nil, nil
}

// Settings returns the scenario's tidemark.yaml. Only that of a Clone may be edited.
func (s *Scenario) Settings() Tree { return s.Tidemark.Tree }

// Clone returns a scenario whose pools and settings can be changed.
func (s *Scenario) Clone() *Scenario {
	clone := *s
	clone.Pools, clone.Tidemark.Tree = slices.Clone(s.Pools), map[string]any{}
	maps.Copy(clone.Tidemark.Tree, cloneValue(s.Tidemark.Tree).(map[string]any))
	return &clone
}

func cloneValue(value any) any {
	switch value := value.(type) {
	case map[string]any:
		clone := maps.Clone(value)
		for key := range clone {
			clone[key] = cloneValue(clone[key])
		}
		return clone
	case []any:
		clone := slices.Clone(value)
		for i := range clone {
			clone[i] = cloneValue(clone[i])
		}
		return clone
	default:
		return value
	}
}

// Unplayed returns the keys of its tidemark.yaml that rest on the ledger, which the simulator does not keep.
func (s *Scenario) Unplayed() (keys []string) {
	if len(s.Tidemark.Value.Budgets) > 0 {
		keys = append(keys, "budgets")
	}
	if s.Tidemark.Value.FairShare.HalfLife > 0 {
		keys = append(keys, "fairShare")
	}
	return keys
}

// Config returns the configuration as the watcher would publish it, with the pools declared.
func (s *Scenario) Config() (*state.Config, *config.Config, error) {
	settings, pools := s.Clone().Settings(), []Tree{}
	for _, pool := range s.Pools {
		var taints []Tree
		for _, taint := range pool.Taints {
			taints = append(taints, Tree{"key": taint.Key, "value": taint.Value, "effect": taint.Effect})
		}
		pools = append(pools, Tree{
			"name": pool.Name, "nodeSelector": Tree{PoolLabel: pool.Name}, "labels": pool.Labels(), "taints": taints,
			"allocatable": pool.Allocatable.Kubernetes(), "min": pool.Min, "max": pool.Max,
		})
	}
	settings["pools"] = pools
	for _, key := range s.Unplayed() {
		delete(settings, key)
	}
	for _, tree := range settings.Each("buffers") {
		for _, buffer := range s.Tidemark.Value.Buffers {
			if buffer.Name == tree["name"] && buffer.Pool == "" && len(buffer.NodeSelector) == 0 {
				tree["nodeSelector"] = s.NodeSelector("", buffer.Requests)
			}
		}
	}
	// Trees hold only what JSON can, and JSON is YAML.
	text := &state.Config{Queues: []byte(openQueues)}
	text.Settings, _ = json.Marshal(settings)
	if s.Queues.Tree != nil {
		text.Queues, _ = json.Marshal(s.Queues.Tree)
	}
	text.Version = config.Digest(text.Queues, text.Settings)
	parsed, problems := config.ParseEdit(text.Queues, text.Settings)
	if parsed == nil {
		first := problems.Errors()[0]
		return nil, nil, fmt.Errorf("%s; %s", first.Message, first.Fix)
	}
	return text, parsed, nil
}
