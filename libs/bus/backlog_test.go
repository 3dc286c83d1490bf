package bus

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/schemas"
)

func TestAGapThatGrowsWhileItIsAnnouncedKeepsTheRest(t *testing.T) {
	var b backlog
	b.lose(gap(schemas.LostOverflow, 2, 0, 1))
	told := b.Gaps[0]
	b.lose(gap(schemas.LostOverflow, 3, 2, 4))
	b.announced(told)
	assert.Equal(t, []schemas.EventsLost{gap(schemas.LostOverflow, 3, 0, 4)}, b.Gaps)
}
