package preview

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queueobjects"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Proposal is both files as they would be, which are valid, and Queue objects that would be applied.
type Proposal struct {
	config.Text
	Queues []*cluster.Queue
}

// Refusal is a Queue object that would not be accepted.
type Refusal struct {
	Name    string            `json:"name"`
	Reason  state.QueueReason `json:"reason"`
	Message string            `json:"message"`
}

// compile does what the watcher would. It leaves out the objects that are refused as it is, unless they are proposed.
func (c Cluster) compile(proposal Proposal) (*state.Config, []Refusal, error) {
	text, err := proposal.Redacted()
	if err != nil {
		return nil, nil, err
	}
	file, problems := config.Parse(text.Queues, text.Settings)
	if file == nil {
		return nil, nil, fmt.Errorf("the configuration is not valid: %s", problems.Errors())
	}
	var known []state.QueueObject
	var namespaces []*cluster.Namespace
	live, reasons := map[string]*cluster.Queue{}, map[string]state.QueueReason{}
	for _, record := range c.Records {
		switch value := record.Value.(type) {
		case *cluster.Namespace:
			namespaces = append(namespaces, value)
		case *state.QueueObject:
			if known, reasons[value.Name] = append(known, *value), value.Reason; value.Live != nil {
				live[value.Name] = value.Live
			}
		}
	}
	for _, queue := range proposal.Queues {
		applied := cluster.Queue{Name: queue.Name, Created: c.Now}
		if exists := live[queue.Name]; exists != nil {
			applied = *exists
		}
		applied.Spec, applied.Problem, applied.Generation = queue.Spec, "", applied.Generation+1
		live[queue.Name] = &applied
		delete(reasons, queue.Name)
	}

	result := queueobjects.Compile(file, queueobjects.Join(known, slices.Collect(maps.Values(live))), namespaces)
	refusals := []Refusal{}
	for _, o := range result.Objects {
		if o.Reason != state.QueueAccepted && o.Reason != reasons[o.Name] {
			refusals = append(refusals, Refusal{o.Name, o.Reason, o.Message})
		}
	}
	return queueobjects.Publish(text.Queues, text.Settings, result.Declared), refusals, nil
}
