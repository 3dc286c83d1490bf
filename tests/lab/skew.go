package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/internal/testbed/skewed"
)

var (
	readsClock    = regexp.MustCompile(`\btime\.(Now|Since|Until)\b`)
	comments      = regexp.MustCompile(`(?m)^\s*//.*$`)
	packageClause = regexp.MustCompile(`(?m)^package \w+`)
)

// SkewableBinary returns the path of a service whose wall clock a Clock can set. Only Tidemark's own
// code reads that clock. Its libraries keep the true one, since changing theirs would recompile them all.
func SkewableBinary(ctx context.Context, name string) (string, error) {
	dir, err := buildWith(ctx, filepath.Join("lab", "skewable"), "skewable", func(root, dir string) (string, []string, error) {
		overlay, err := writeOverlay(root, dir)
		return root, []string{"-overlay", overlay, serviceCommands}, err
	})
	return filepath.Join(dir, name), err
}

// writeOverlay copies each file that reads the clock, and returns the path of their list.
func writeOverlay(root, dir string) (string, error) {
	copies := map[string]string{}
	for _, tree := range []string{"libs", "services"} {
		err := filepath.WalkDir(filepath.Join(root, tree), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			if changed := withSkewedClock(source); changed != nil {
				copies[path] = filepath.Join(dir, fmt.Sprint("overlay-", len(copies), ".txt"))
				return os.WriteFile(copies[path], changed, 0o600)
			}
			return err
		})
		if err != nil {
			return "", err
		}
	}
	list, err := json.Marshal(map[string]any{"Replace": copies})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, list, 0o600)
}

// withSkewedClock returns nil for a file that reads no clock. It keeps the numbers of the lines.
func withSkewedClock(source []byte) []byte {
	source = bytes.ReplaceAll(source, []byte("metav1.Now()"), []byte("metav1.NewTime(time.Now())"))
	if !readsClock.Match(comments.ReplaceAll(source, nil)) {
		return nil
	}
	source = readsClock.ReplaceAll(source, []byte("skewed.$1"))
	source = packageClause.ReplaceAll(source, []byte(`$0; import "`+productModule+`/internal/testbed/skewed"`))
	if bytes.Contains(source, []byte(`"time"`+"\n")) {
		source = append(source, "\nvar _ time.Time\n"...)
	}
	return source
}

// Clock is the wall clock of one process that runs a SkewableBinary. It outlasts restarts.
type Clock struct{ path string }

// NewClock gives a process that has not started a clock of its own, which is right.
func NewClock(p *Process) Clock {
	clock := Clock{filepath.Join(p.dir, p.Name+".clock")}
	_ = os.Remove(clock.path) // only a directory that is used again has one
	p.Env = append(p.Env, skewed.FileVariable+"="+clock.path)
	return clock
}

// Set steps the clock to so many whole seconds ahead of the machine's, or behind.
func (c Clock) Set(offset time.Duration) error {
	return os.WriteFile(c.path, []byte(offset.String()), 0o600)
}
