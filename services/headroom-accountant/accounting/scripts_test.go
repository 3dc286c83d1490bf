package accounting_test

import (
	"testing"

	"github.com/tidemark-dev/tidemark/internal/testbed/cores"
)

func TestScripts(t *testing.T) { cores.PlayScripts(t) }
