package inspect

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// Pools returns `tidemark pools`.
func Pools() *cobra.Command {
	var f stateFlags
	command := &cobra.Command{
		Use:               "pools [NAME...]",
		Short:             "Show the node pools, their sizes and when their next nodes are due",
		RunE:              showList(&f, "pool", func(pool state.PoolStatus, name string) bool { return pool.Pool == name }, printPools),
		ValidArgsFunction: completeFrom(&f.api, "/pools", func(pool state.PoolStatus) string { return pool.Pool }),
	}
	f.add(command)
	return command
}

func printPools(p *cli.Printer, pools []state.PoolStatus, now time.Time) {
	if len(pools) == 0 {
		p.Line("No pools are declared or discovered. Without them, Tidemark cannot say when a node is due.")
		return
	}
	var rows [][]string
	for _, pool := range pools {
		var most, boot string
		if pool.Max != nil {
			most = strconv.Itoa(*pool.Max)
		}
		if pool.BootMedianSeconds > 0 {
			boot = wording.Roughly(time.Duration(pool.BootMedianSeconds * float64(time.Second)))
		}
		rows = append(rows, []string{
			pool.Pool, string(pool.Condition), strconv.Itoa(pool.Size), strconv.Itoa(pool.Min), most, strconv.Itoa(pool.Joining), strconv.Itoa(pool.Standby),
			strconv.FormatFloat(pool.Cores, 'f', -1, 64), strconv.Itoa(pool.Marked), boot, cli.Due(pool.NextNodeDue, now), pool.Source,
		})
	}
	p.Table([]string{"NAME", "CONDITION", "NODES", "MIN", "MAX", "JOINING", "STANDBY", "CORES", "MARKED", "BOOT", "DUE", "SOURCE"}, rows)
	for _, pool := range pools {
		if pool.Message != "" {
			p.Line("\n%s: %s", cli.Styled{Style: cli.Yellow, Text: pool.Pool}, pool.Message)
		}
	}
}
