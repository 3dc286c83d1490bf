package warming

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestAMigratedRequestKeepsItsSeatsAndItsCount(t *testing.T) {
	w := newWorld(t, "")
	var deleted []string
	w.answer = func(write *Write) (state.Result, bool) {
		if write.Request {
			deleted = append(deleted, write.Name)
		}
		if write.Object {
			w.publish(state.KindWarmObject, write.Name, nil)
		}
		return state.Done, !write.Object
	}
	w.node("n")
	w.request("web", cluster.WarmSpec{Seats: 3, Requests: cores(1), Expires: at("08:00")})
	w.until(at("07:01"))
	w.user("first", "n")
	w.until(at("07:10"))
	w.remove("first")
	w.settle()
	require.Equal(t, "requested, 1 of 3 taken", w.status("warm.web").Why)
	creates := w.creates

	migrate := func(stored cluster.WarmRequest) {
		object, err := trim.MigratedWarmObject(&stored)
		require.NoError(t, err)
		object.SetUID("copy")
		object.SetCreationTimestamp(metav1.NewTime(w.now))
		w.publish(state.KindWarmObject, "web", trim.WarmObject(object))
		w.settle()
	}
	stored := *w.warmer.buffers["warm.web"].stored
	earlier := stored
	earlier.Version, earlier.Spec.Seats = "earlier", 1
	migrate(earlier)
	assert.Empty(t, deleted, "the ConfigMap has been edited since it was copied")
	migrate(stored)
	assert.Equal(t, []string{"tidemark-warm-web"}, deleted)
	assert.Equal(t, "requested, 1 of 3 taken", w.status("warm.web").Why)
	assert.Len(t, w.seats(), 2)
	assert.Equal(t, creates, w.creates)

	w.until(at("08:01"))
	assert.Equal(t, []string{"tidemark-warm-web", "web"}, deleted)
	assert.Empty(t, w.warmer.buffers)
}
