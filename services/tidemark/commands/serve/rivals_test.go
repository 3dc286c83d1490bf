package serve

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFlagOutranksAVariableThatContradictsIt(t *testing.T) {
	const address, url = "127.0.0.1:1", "nats://127.0.0.1:1"
	for _, c := range []struct {
		variable, value, arguments string
		// unread is the flag that must stay without a value.
		unread string
	}{
		{"TIDEMARK_NATS_URL", url, "--nats-listen " + address, "nats-url"},
		{"TIDEMARK_NATS_REPLICAS", "3", "--nats-listen " + address, "nats-replicas"},
		{"TIDEMARK_NATS_LISTEN", address, "--nats-url " + url, "nats-listen"},
		{"TIDEMARK_REDIS_URL", "redis://" + address, "--data-dir ledger", "redis-url"},
		{"TIDEMARK_NATS_URL", url, "--nats-listen " + address + " --nats-url " + url, ""},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			command := Up()
			command.SetOut(io.Discard)
			command.SetErr(io.Discard)
			// The missing file ends the command after its flags have been judged, and before it starts anything.
			command.SetArgs(append(strings.Fields(c.arguments), "--kubeconfig", filepath.Join(t.TempDir(), "missing")))
			err := command.Execute()
			if c.unread == "" {
				assert.ErrorContains(t, err, "give only one")
				return
			}
			assert.ErrorContains(t, err, "missing")
			flag := command.Flags().Lookup(c.unread)
			assert.Equal(t, flag.DefValue, flag.Value.String())
		})
	}
}
