package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestAForecastTakesUpAnImportAndKeepsIt(t *testing.T) {
	c := labtest.New(t)
	c.Create(lab.Node("n").CPU(4), lab.Config().Settings("buffers: [{name: lab, requests: {cpu: 1}, replicas: 1, lead: 9m, forecast: {max: 9}}]"))
	up := c.StartUp()
	awaitBuffers(t, c, up, "until the forecast has seen")

	// Last week at about this time, one person came every five minutes.
	log := "Started\n"
	for minutes := -30; minutes <= 60; minutes += 5 {
		log += time.Now().Add(-7*24*time.Hour+time.Duration(minutes)*time.Minute).Format(time.RFC3339) + "\n"
	}
	importLog := func() string {
		run := command(t, c, up, "forecast", "import", "-")
		run.Stdin = strings.NewReader(log)
		return printed(t, run)
	}
	assert.Contains(t, importLog(), "Added to the history of the buffer lab")
	// Left running, it would read the history only with its next save.
	c.Stop(up)
	c.Start(up)
	c.AwaitReady(up)
	awaitBuffers(t, c, up, "forecast: 2 usually arrive within 10 min (1 week of history)")
	assert.Contains(t, importLog(), "has all of them already")
}
