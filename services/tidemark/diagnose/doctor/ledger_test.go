package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

func TestTheLedgerIsAskedForWhereTidemarkIsInstalledAndNotMissedOtherwise(t *testing.T) {
	s := snapshot.New(home, now)
	install := func(namespace string) {
		s.Workloads = append(s.Workloads, &snapshot.Workload{Name: "deployment/tidemark-console", Template: snapshot.NewPod(home, newPod(namespace, "console", "", nil))})
	}
	install("tenant")
	assert.Empty(t, PartsToAsk(s, false))
	install(home)
	assert.Equal(t, []snapshot.Part{snapshot.LedgerReport}, PartsToAsk(s, false))
	s.Unread[snapshot.LedgerReport] = "forbidden"
	report := Examine(s, Options{})
	assert.Equal(t, Healthy, report.Status)
	assert.Contains(t, report.Notes, "The ledger was not checked: forbidden.")
}
