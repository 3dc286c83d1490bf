package e2e

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func coreSeconds(t *testing.T, c *labtest.Case, up *lab.Service) map[string]float64 {
	var report struct {
		Items []struct {
			User            string
			ResourceSeconds map[string]float64
		}
	}
	now := time.Now().UTC()
	days := "&from=" + now.AddDate(0, 0, -1).Format(time.DateOnly) + "&to=" + now.AddDate(0, 0, 1).Format(time.DateOnly)
	require.NoError(t, json.Unmarshal([]byte(c.Page(up, "/api/v1/report?by=user"+days)), &report))
	sums := map[string]float64{}
	for _, item := range report.Items {
		sums[item.User] = item.ResourceSeconds["cpu"]
	}
	return sums
}

func TestABudgetHoldsThroughTheLossOfBothStoresAndABackupBringsTheUsageBack(t *testing.T) {
	c, ctx, now := labtest.New(t), t.Context(), time.Now().UTC()
	redis, err := lab.NewRedis(ctx, t.TempDir())
	labtest.Need(t, err)
	t.Cleanup(redis.Kill)
	require.NoError(t, redis.Serve(ctx))
	days := "from: " + now.AddDate(0, 0, -1).Format(time.DateOnly) + ", until: " + now.AddDate(0, 0, 1).Format(time.DateOnly)
	first := inA("first", 4).User("ada")
	c.Create(limited(100).Settings("budgets: [{name: cores, queue: root.a, per: user, hours: {cpu: 0.002}, "+days+"}]"), lab.Node("n").CPU(16), first)
	up := c.StartUpWith(lab.Wiring{Redis: redis.URL})
	shows, events := showing(t, c, up), c.Subscribe(up.NATS)
	c.Await("both levels are announced", func() bool {
		return len(slices.DeleteFunc(events.Events(), func(event lab.Event) bool { return !strings.Contains(event.Type, string(schemas.NameBudgetReached)) })) == 2
	})
	c.Await("the running pod is told", func() bool {
		told, err := c.Client.CoreV1().Events("default").List(ctx, metav1.ListOptions{FieldSelector: "reason=BudgetLow,involvedObject.name=first"})
		return err == nil && len(told.Items) == 1
	})
	shows("budgets", "cores", "ada")
	c.Await("the ledger has the hours", func() bool { return coreSeconds(t, c, up)["ada"] > 7.2 })
	backup, where := filepath.Join(t.TempDir(), "ledger.jsonl"), " --redis-url "+redis.URL
	shows("ledger backup "+backup+where, "Backed up")
	shows("ledger erase ada"+where, "still counting 1 pod")

	c.Stop(up)
	redis.Kill()
	c.Delete(first)
	c.Create(inA("second", 1).User("ada"), inA("bobs", 1).User("bob"))
	c.Start(up)
	c.AwaitState("bobs", lab.Bound)
	c.AwaitState("second", lab.State(schemas.ReasonBudgetExhausted))
	shows("status", "Failing: Usage is not being stored")
	shows("doctor --server "+up.URL, "ERROR ledger-unavailable", "Usage is not being stored")

	require.NoError(t, redis.Wipe(ctx))
	c.Await("the ledger catches up", func() bool { return coreSeconds(t, c, up)["bob"] >= 2 })
	shows("ledger restore "+backup+where, "Restored")
	used := coreSeconds(t, c, up)["ada"]
	assert.Greater(t, used, 7.2)
	c.Await("status passes", func() bool { return command(t, c, up, "status").Run() == nil })
	c.AwaitHistory("second", lab.State(schemas.ReasonBudgetExhausted))

	shows("ledger erase ada"+where, `Erased "ada"`)
	assert.InDelta(t, used, coreSeconds(t, c, up)["(erased)"], 0.01)
}

func TestAPodThatFinishesWhileUpIsAwayIsCountedToItsEnd(t *testing.T) {
	c := labtest.New(t)
	job := inA("job", 1).User("ada")
	c.Create(limited(100), lab.Node("n").CPU(16), job, inA("server", 1).User("bob"))
	up := c.StartUp()
	c.Await("both are being counted", func() bool { return len(coreSeconds(t, c, up)) == 2 && coreSeconds(t, c, up)["ada"] > 0 })
	before := coreSeconds(t, c, up)["ada"]
	up.Kill()
	killed := time.Now()
	c.Await("two seconds have passed", func() bool { return time.Since(killed) > 2*time.Second })
	c.Finish(job)
	c.Start(up)
	c.AwaitReady(up)
	c.Await("the ledger on disk has the job's end, and the server goes on", func() bool {
		sums := coreSeconds(t, c, up)
		return sums["ada"] > before+1.4 && sums["bob"] > sums["ada"]+2
	})
}
