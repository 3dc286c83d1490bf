package report

import (
	"fmt"
	"strconv"
)

// gangTable has no rows for a workload without gangs.
func (r *Report) gangTable() (header []string, rows [][]string) {
	header = []string{"POLICY", "GANGS", "PARTIAL GPU-HOURS", "IDLE GPU-HOURS", "WORKED GPU-HOURS", "NODES BOUGHT", "MEAN WAIT", "WORST", "GAVE UP", "UNSERVED"}
	if r.Sweep {
		header[0] = "SETTING"
	}
	for _, x := range r.Results {
		g := x.Gangs
		if g.Gangs == 0 {
			continue
		}
		rows = append(rows, []string{
			label(x), strconv.Itoa(g.Gangs), fmt.Sprintf("%.1f", g.Partial), fmt.Sprintf("%.1f", max(0, g.Paid-g.Worked)), fmt.Sprintf("%.1f", g.Worked),
			strconv.Itoa(total(x.NodesBought)), seconds(g.WaitMean), seconds(g.WaitWorst), strconv.Itoa(g.GaveUp), strconv.Itoa(g.Unserved),
		})
	}
	return header, rows
}
