// Package queueobjects joins Queue objects to the queues of the ConfigMap. It is pure, so the watcher
// and the command line come to the same answer.
//
// Each object is judged alone. One that is refused keeps its last good generation in force, and
// whatever is in force keeps its name and its guarantee against any object that comes later.
package queueobjects

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// MaxQueues bounds the objects that have been accepted.
	MaxQueues = 1000
	// MaxBytes bounds their specs together, as JSON. They travel in one message with the two files.
	MaxBytes = 152 << 10
)

// Result is what is in force, and why.
type Result struct {
	// Config is the ConfigMap's, with Declared.
	Config *config.Config
	// Declared has the queues of objects that are in force, parents first.
	Declared []cluster.QueueSpec
	// Objects has each one that was given, with its verdict, by name.
	Objects []state.QueueObject
}

// Compile judges objects against the configuration of the ConfigMap alone. It reads their Name, Live and
// LastGood, and changes nothing that it is given. Compiling its own Objects again gives the same result.
func Compile(file *config.Config, objects []state.QueueObject, namespaces []*cluster.Namespace) Result {
	objects = slices.Clone(objects)
	reserved := reservedNames(file, namespaces)
	var t *tree
	// An edit may make room for one that was just refused, or take it from a child. Each is accepted at most once.
	for edited := true; edited; {
		edited = false
		slices.SortFunc(objects, inTurn)
		t = newTree(&file.Partition, reserved)
		for i := range objects {
			t.restore(&objects[i])
		}
		for i := range objects {
			if t.judge(&objects[i]) {
				edited = true
			}
		}
	}
	declared := t.declared()
	slices.SortFunc(objects, func(a, b state.QueueObject) int { return cmp.Compare(a.Name, b.Name) })
	return Result{Config: file.With(declared), Declared: declared, Objects: objects}
}

func reservedNames(file *config.Config, namespaces []*cluster.Namespace) func(path string) bool {
	rules, exists := queues.New(file), map[string]bool{}
	for _, namespace := range namespaces {
		rules.SetNamespace(namespace.Name, namespace)
		exists[namespace.Name] = true
	}
	return rules.Reserved(func(name string) bool { return exists[name] })
}

// inTurn puts parents before their children, and older objects before younger ones.
func inTurn(a, b state.QueueObject) int {
	x, y := cmp.Or(a.LastGood, a.Live, new(cluster.Queue)), cmp.Or(b.LastGood, b.Live, new(cluster.Queue))
	return cmp.Or(cmp.Compare(strings.Count(x.Spec.Path, "."), strings.Count(y.Spec.Path, ".")), x.Created.Compare(y.Created), cmp.Compare(a.Name, b.Name))
}

// Publish returns the record of two files and the queues of objects. Its version changes only with what is in force.
func Publish(queuesFile, settingsFile []byte, declared []cluster.QueueSpec) *state.Config {
	record := &state.Config{Version: config.Digest(queuesFile, settingsFile), Queues: queuesFile, Settings: settingsFile, Objects: declared}
	if len(declared) > 0 {
		record.Version = config.Digest([]byte(record.Version), encode(declared))
	}
	return record
}

// Same reports whether two generations are alike, wherever each was read from. Either may be nil.
func Same(a, b *cluster.Queue) bool {
	return a == b || reflect.DeepEqual(a, b) || string(encode(a)) == string(encode(b))
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // Text, numbers and the API server's times always encode.
	return text
}
