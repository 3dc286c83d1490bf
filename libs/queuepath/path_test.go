package queuepath

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIsUnderFollowsLevelsAndIgnoresCase(t *testing.T) {
	for queue, want := range map[string]bool{"root.a": true, "ROOT.A.b": true, "root.ab": false, "root": false, "": false} {
		assert.Equal(t, want, IsUnder(queue, "root.A"), queue)
	}
}

func TestFull(t *testing.T) {
	for name, want := range map[string]string{"A.b": "root.a.b", "Root.a": "root.a", "root": "root", "rooted": "root.rooted"} {
		assert.Equal(t, want, Full(name))
	}
}
