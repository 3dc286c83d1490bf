package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

const measuredSettings = `
pools: [{name: nb, nodeSelector: {pool: nb}, allocatable: {cpu: 8, memory: 64Gi}, max: 5}]
buffers: [{name: spare, pool: nb, requests: {cpu: 1}, replicas: 2}]
`

var (
	selectorPattern = regexp.MustCompile(`tidemark_\w+(\{[^}]*\})?`)
	// labelsPattern finds the labels that an expression groups by, or that a legend or an alert's text shows.
	labelsPattern = regexp.MustCompile(`by \(([^)]*)\)|\{\{(\w+)\}\}|\$labels\.(\w+)`)
	manualPattern = regexp.MustCompile("(?m)^\\| `(tidemark_\\w+)` \\|([^|]*)\\|")
	wordPattern   = regexp.MustCompile(`\w+`)
)

// awaitMetrics waits until each series, or the sum of a metric's, has its value.
func awaitMetrics(t *testing.T, service *lab.Service, want map[string]float64) {
	t.Helper()
	require.NoError(t, lab.Until(t.Context(), func() error {
		for series, value := range want {
			if got, err := service.Metric(t.Context(), series); err != nil {
				return err
			} else if got != value {
				return fmt.Errorf("%s is %v, not %v", series, got, value)
			}
		}
		return nil
	}))
}

// labelsOf returns the labels of each series that an expression yields.
func labelsOf(t *testing.T, prometheus *lab.Observer, expression string) (series []map[string]string) {
	var answer struct {
		Result []struct{ Metric map[string]string }
	}
	require.NoError(t, prometheus.Query(t.Context(), "/api/v1/query?query="+url.QueryEscape(expression), &answer), expression)
	for _, result := range answer.Result {
		series = append(series, result.Metric)
	}
	return series
}

// checkExpression requires series for each selector, and on them every label that the expression or its text uses.
func checkExpression(t *testing.T, prometheus *lab.Observer, expression, text string) {
	selectors := selectorPattern.FindAllString(expression, -1)
	require.NotEmpty(t, selectors, expression)
	for _, selector := range selectors {
		series := labelsOf(t, prometheus, selector)
		if !assert.NotEmpty(t, series, "nothing matches %s", selector) {
			continue
		}
		for _, match := range labelsPattern.FindAllStringSubmatch(expression+text, -1) {
			for _, label := range wordPattern.FindAllString(strings.Join(match[1:], " "), -1) {
				assert.Contains(t, series[0], label, expression)
			}
		}
	}
}

func TestTheDashboardAlertsAndManualUseTheMetricsThatExist(t *testing.T) {
	c := labtest.New(t)
	hub, err := c.StartHub()
	require.NoError(t, err)
	const flavors = "flavors: [{name: t4, resource: nvidia.com/gpu, nodeSelector: {model: t4}, charge: 1/4}]\n"
	const budgets = "budgets: [{name: some, queue: root.a, period: month, hours: {cpu: 1000, nvidia.com/gpu: 0.0001}}, {name: none, queue: root.free, period: month, hours: {nvidia.com/gpu: 0}}]\n"
	c.Create(
		limited(8).Settings(flavors+budgets+measuredSettings+hub.Settings("timeout: 1h, every: 250ms, removeUsers: true, removeAfter: 2160h")),
		lab.Node("small").CPU(4).Label("model", "t4").Offer("nvidia.com/gpu", "4"), inA("slice", 0).Request("nvidia.com/gpu", "1"),
	)
	up := c.StartUp("--data-dir", t.TempDir())
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	forwarder, err := lab.NewForwarder(t.Context(), t.TempDir(), up.NATS, receiver.URL)
	require.NoError(t, err)
	require.NoError(t, forwarder.Start())
	t.Cleanup(forwarder.Kill)
	prometheus, err := lab.StartPrometheus(t.Context(), t.TempDir(), "../../deploy/alerts/tidemark.yaml", up, forwarder)
	labtest.Need(t, err)
	t.Cleanup(prometheus.Kill)

	const headroom = `tidemark_queue_headroom{queue="root.a",resource="cpu"}`
	c.Create(inA("training", 6))
	awaitMetrics(t, up, map[string]float64{
		`tidemark_asks{reason="Unschedulable"}`: 3, "tidemark_marks_total": 3, "tidemark_first_mark_seconds_count": 3, headroom: 2,
		"tidemark_buffer_wanted_seats": 2, "tidemark_buffer_warm_seats": 0, "tidemark_pool_marked_asks": 3,
		`tidemark_queue_used{queue="root.a",resource="flavor.tidemark.dev/t4"}`: 0.25,
	})
	c.Create(inA("notebook", 3))
	awaitMetrics(t, up, map[string]float64{
		`tidemark_asks{reason="QuotaExceeded"}`: 1, `tidemark_resets_total{reason="QuotaExceeded"}`: 1, headroom: 5,
	})
	c.Create(lab.Node("bought").CPU(8).Label("pool", "nb"))
	awaitMetrics(t, up, map[string]float64{
		"tidemark_asks": 1, "tidemark_buffer_warm_seats": 2, "tidemark_pool_cores": 8, "tidemark_node_wait_seconds_count": 2,
	})
	c.Create(lab.Pod("over-budget").Queue("root.free").Request("nvidia.com/gpu", "1"))
	awaitMetrics(t, up, map[string]float64{`tidemark_asks{reason="BudgetExhausted"}`: 1})
	c.Create(limited(8).Settings("pools: 7"))
	c.Await("Prometheus has seen it all, and alerts only of the configuration, the spent budget and the scopes to remove users", func() bool {
		names := map[string]int{}
		for _, alert := range labelsOf(t, prometheus, "ALERTS") {
			names[alert["alertname"]]++
		}
		return maps.Equal(names, map[string]int{"TidemarkConfigurationRefused": 1, "TidemarkCullerLacksScope": 2, "TidemarkBudgetSpent": 1, "TidemarkPodsWaitForBudget": 1}) &&
			len(labelsOf(t, prometheus, "tidemark_pool_boot_seconds and on () count_over_time(tidemark_pool_boot_seconds[1m]) > 1")) > 0 &&
			// A rate needs two scrapes, of the forwarder too.
			len(labelsOf(t, prometheus, `count_over_time(tidemark_forward_events_total[1m]) > 1`)) > 0
	})

	t.Run("alerts", func(t *testing.T) {
		var loaded struct {
			Groups []struct {
				Rules []struct {
					Query, LastError string
					Annotations      map[string]string
				}
			}
		}
		require.NoError(t, prometheus.Query(t.Context(), "/api/v1/rules", &loaded))
		require.NotEmpty(t, loaded.Groups)
		for _, group := range loaded.Groups {
			for _, rule := range group.Rules {
				assert.Empty(t, rule.LastError, rule.Query)
				checkExpression(t, prometheus, strings.ReplaceAll(rule.Query, "by(", "by ("), fmt.Sprint(rule.Annotations))
			}
		}
	})
	t.Run("dashboard", func(t *testing.T) {
		var dashboard struct {
			Panels []struct {
				Targets []struct{ Expr, LegendFormat string }
			}
		}
		text, err := os.ReadFile("../../deploy/dashboards/tidemark.json")
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &dashboard))
		require.NotEmpty(t, dashboard.Panels)
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				checkExpression(t, prometheus, target.Expr, target.LegendFormat)
				assert.NotEmpty(t, labelsOf(t, prometheus, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")), "%s draws nothing", target.Expr)
			}
		}
	})
	t.Run("manual", func(t *testing.T) {
		text, err := os.ReadFile("../../docs/metrics.md")
		require.NoError(t, err)
		described, exported := map[string]string{}, map[string]string{}
		for _, row := range manualPattern.FindAllStringSubmatch(string(text), -1) {
			described[row[1]] = strings.Join(slices.Sorted(slices.Values(wordPattern.FindAllString(row[2], -1))), " ")
		}
		for _, labels := range labelsOf(t, prometheus, `{__name__=~"tidemark_.+", __name__!~".+_(bucket|sum)"}`) {
			name := strings.TrimSuffix(labels["__name__"], "_count")
			for _, added := range []string{"__name__", "job", "instance"} {
				delete(labels, added)
			}
			exported[name] = strings.Join(slices.Sorted(maps.Keys(labels)), " ")
		}
		assert.Equal(t, exported, described)
	})
}

func TestGaugesEndWithTheTermAndReturnWithTheNext(t *testing.T) {
	c := labtest.New(t)
	c.Create(limited(8).Settings(measuredSettings), inA("training", 6))
	product := c.StartProduct()
	await := func(present float64) {
		t.Helper()
		awaitMetrics(t, product.Signaler, map[string]float64{
			"tidemark_asks": 3 * present, "tidemark_pool_max_nodes": 5 * present, "tidemark_buffer_wanted_seats": 2 * present,
		})
		awaitMetrics(t, product.Accountant, map[string]float64{`tidemark_queue_headroom{queue="root.a",resource="cpu"}`: 2 * present})
	}
	await(1)
	c.Stop(product.Signaler, product.Accountant)
	c.Start(product.Signaler, product.Accountant)
	c.AwaitReady(product.Signaler, product.Accountant)
	await(1) // from inherited records, since nothing has changed

	// The Lease is no proof of work: it is kept while the watcher is away, or STATE cannot be claimed.
	awaitMetrics(t, product.Core, map[string]float64{"tidemark_at_work": 1})
	c.Stop(product.Watcher)
	awaitMetrics(t, product.Core, map[string]float64{"tidemark_at_work": 0, "tidemark_leader": 1})
	c.Start(product.Watcher)
	c.AwaitReady(product.Watcher)

	product.NATS.Kill()
	await(0)
	awaitMetrics(t, product.Watcher, map[string]float64{"tidemark_watcher_objects": 0, "tidemark_leader": 0})
}
