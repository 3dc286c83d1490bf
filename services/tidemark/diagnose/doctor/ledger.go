package doctor

import (
	"slices"

	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// isInstalled reports whether the chart's console is there to be asked.
func isInstalled(s *snapshot.Snapshot) bool {
	return slices.ContainsFunc(s.Workloads, func(w *snapshot.Workload) bool {
		return w.Name == "deployment/tidemark-console" && w.Template.Namespace == s.Home
	})
}

// checkLedger only notes that Tidemark could not be asked, so that an account which may read just the cluster can still find it healthy.
func (e *exam) checkLedger() {
	if cause := e.Unread[snapshot.LedgerReport]; cause != "" {
		e.note("The ledger was not checked: %s.", cause)
	}
	e.findEach(e.reported(LedgerAway, LedgerLost), "ledger", "Reports and budgets lack some usage.")
	e.findEach(e.reported(SpendingUnstored), "budgets", "A budget that is spent may still admit pods.")
}
