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

// serviceCommands matches the services' binaries, without the CLI.
const serviceCommands = "./services/.../cmd/..."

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
	return buildWith(ctx, subdirectory, packages, func(root, _ string) (string, []string, error) { return root, []string{packages}, nil })
}

// buildWith is build for what needs preparing. It asks prepare where to run "go build", and with which arguments.
func buildWith(ctx context.Context, subdirectory, key string, prepare func(root, dir string) (source string, args []string, err error)) (string, error) {
	built.Lock()
	defer built.Unlock()
	if dir, done := built.dirs[key]; done {
		return dir, nil
	}
	root, err := Root(ctx)
	if err != nil {
		return "", err
	}
	dir, flags := filepath.Join(root, "bin", subdirectory), []string(nil)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir, flags = filepath.Join(root, "bin", "race", subdirectory), []string{"-race"}
	}
	unlock, err := lockDirectory(ctx, dir)
	if err != nil {
		return "", err
	}
	defer unlock()
	source, args, err := prepare(root, dir)
	if err != nil {
		return "", err
	}
	command := slices.Concat([]string{"go", "build", "-o", dir + "/"}, flags, args)
	if source != root {
		command = append([]string{"env", "GOWORK=off"}, command...)
	}
	if _, err := output(ctx, source, command[0], command[1:]...); err != nil {
		return "", err
	}
	built.dirs[key] = dir
	return dir, nil
}

// Binary returns the path of the CLI or of a service, built with -race if the caller was.
func Binary(ctx context.Context, name string) (string, error) {
	dir, err := build(ctx, "", "./services/...")
	return filepath.Join(dir, name), err
}
