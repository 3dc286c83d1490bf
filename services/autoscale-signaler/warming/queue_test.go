package warming

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestAQueueResolvesOnlyIfAPodCouldBeInIt(t *testing.T) {
	parsed, problems := config.Parse([]byte(`
partitions:
  - name: default
    placementrules:
      - {name: provided}
      - {name: user, create: true, parent: {name: fixed, value: root.users}, filter: {groups: [staff]}}
      - {name: fixed, value: guests.day, create: true, filter: {groups: [guests]}}
      - {name: tag, value: namespace, create: true}
    queues: [{name: root, submitacl: "*", queues: [{name: students}, {name: users, parent: true}]}]`), nil)
	require.Empty(t, problems.Errors())
	for name, want := range map[string]string{
		"students": "root.students", "Root.Students": "root.students", "root": "root", "users": "root.users",
		"users.ada": "root.users.ada", "search": "root.search", "guests.day": "root.guests.day",
		"studnets": "", "rootstudents": "", "students.a": "", "users.ada.b": "", "guests.night": "", "root.": "", "a b": "", "search.x": "",
	} {
		path, err := ResolveQueue(&parsed.Partition, name, func(namespace string) bool { return namespace == "search" })
		assert.Equal(t, want, path, name)
		assert.Equal(t, want == "", err != nil, name)
	}
}

func TestSeatsExistOnlyWhileTheirQueueDoes(t *testing.T) {
	w := newWorld(t, labBuffer("replicas: 1, queue: root.class"))
	w.request("talk", cluster.WarmSpec{Seats: 1, Requests: cores(1), Expires: at("08:00"), Queue: "class"})
	w.settle()
	require.Len(t, w.seats(), 2)
	for _, name := range w.seats() {
		assert.Equal(t, "root.class", w.pods[name].Annotations[cluster.QueueKey])
	}

	w.publish(state.KindNamespace, "class", nil)
	w.settle()
	assert.Empty(t, w.seats())
	for _, name := range []string{"lab", "warm.talk"} {
		assert.Contains(t, w.status(name).Problem, `queue "root.class" is not in queues.yaml`)
	}
	w.publish(state.KindNamespace, "class", &cluster.Namespace{Name: "class"})
	w.settle()
	assert.Len(t, w.seats(), 2)
}
