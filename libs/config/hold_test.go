package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAHoldKeepsItsWords(t *testing.T) {
	for property, want := range map[string]struct{ hold, warning, refusal string }{
		`tidemark.dev/hold: Storage is MOVED`:            {hold: "Storage is MOVED"},
		`tidemark.dev/hold: " two\n  lines \e[31m "`:     {hold: `two lines \x1b[31m`},
		`tidemark.dev/hold: 2030-01-07`:                  {hold: "2030-01-07"},
		`tidemark.dev/hold: true`:                        {hold: noHoldReason, warning: "gives no reason"},
		`tidemark.dev/hold: "Yes"`:                       {hold: noHoldReason, warning: "gives no reason"},
		`tidemark.dev/hold: false`:                       {warning: "holds nothing"},
		`tidemark.dev/hold: OFF`:                         {warning: "holds nothing"},
		`tidemark.dev/hold: ` + strings.Repeat("é", 400): {hold: strings.Repeat("é", 300) + "...", warning: "is cut to 300"},
		`tidemark.dev/hold: " "`:                         {refusal: "has no text"},
		`tidemark.dev/hold: null`:                        {refusal: "has no text"},
		`tidemark.dev/Hold: why`:                         {refusal: HoldProperty},
		`tidemark.io/paused: why`:                        {refusal: "there is no property"},
		`hold: why`:                                      {refusal: "there is no property"},
	} {
		file := []byte(`partitions: [{name: default, queues: [{name: root, submitacl: "*", queues: [{name: a, properties: {` + property + `}, queues: [{name: b}]}]}]}]`)
		config, problems := ParseEdit(file, nil)
		if want.refusal != "" {
			require.Len(t, problems.Errors(), 1, property)
			assert.Contains(t, problems.Errors()[0].String(), want.refusal)
			continue
		}
		require.NotNil(t, config, "%s: %v", property, problems)
		held := config.Partition.Root.Children[0]
		assert.Equal(t, want.hold, held.Properties.Hold)
		assert.Empty(t, held.Children[0].Properties.Hold, "a child must name the queue that is held")
		if want.warning == "" {
			assert.Empty(t, problems, property)
		} else if assert.Len(t, problems, 1, property) {
			assert.Contains(t, problems[0].String(), want.warning)
		}
	}
}
