package cores

import "testing"

// These scripts show the commands that stand for kubelets and provisioners.
func TestScripts(t *testing.T) { PlayScripts(t) }
