package bus

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
)

func TestPatternsMatchAsInNATS(t *testing.T) {
	for _, pattern := range []string{">", "a", "a.>", "a.*", "*.b", "a.b.>", "a.*.c", "a.b", "a.c", "*"} {
		for _, subject := range []string{"a", "b", "a.b", "a.b.c", "a.c.c"} {
			assert.Equal(t, server.SubjectsCollide(pattern, subject), matches(pattern, subject), "%s and %s", pattern, subject)
		}
	}
}
