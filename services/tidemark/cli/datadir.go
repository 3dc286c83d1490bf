package cli

import (
	"cmp"
	"os"
	"path/filepath"
)

// DefaultDataDirs says in help texts where DataDir is.
const DefaultDataDirs = "$XDG_STATE_HOME/tidemark, else ~/.local/state/tidemark"

// DataDir is where `tidemark up` keeps the ledger of the cluster with this Fingerprint.
func DataDir(fingerprint string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(os.Getenv("HOME"), ".local", "state")), "tidemark", fingerprint)
}
