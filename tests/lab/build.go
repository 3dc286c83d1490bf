package lab

import (
	"context"
	"errors"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
)

const productModule = "github.com/tidemark-dev/tidemark"

var built = struct {
	sync.Mutex
	dirs map[string]string
}{dirs: map[string]string{}}

// Root returns the repository's directory.
func Root(ctx context.Context) (string, error) {
	root, err := output(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}", productModule)
	if err != nil {
		return "", errors.Join(errors.New("the lab must be run from inside the repository"), err)
	}
	return root, nil
}

// build compiles packages once in a process, and returns the directory that holds the programs.
// It is below the repository's bin/, where go build skips what an earlier run left up to date.
func build(ctx context.Context, subdirectory, packages string) (string, error) {
	built.Lock()
	defer built.Unlock()
	if dir, done := built.dirs[packages]; done {
		return dir, nil
	}
	root, err := Root(ctx)
	if err != nil {
		return "", err
	}
	dir, command := filepath.Join(root, "bin", subdirectory), []string{"build"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir, command = filepath.Join(root, "bin", "race", subdirectory), []string{"build", "-race"}
	}
	unlock, err := lockDirectory(ctx, dir)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := output(ctx, root, "go", append(command, "-o", dir+"/", packages)...); err != nil {
		return "", err
	}
	built.dirs[packages] = dir
	return dir, nil
}

// Binary returns the path of the CLI or of a service, built with -race if the caller was.
func Binary(ctx context.Context, name string) (string, error) {
	dir, err := build(ctx, "", "./services/...")
	return filepath.Join(dir, name), err
}
