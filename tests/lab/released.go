package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// LastRelease is the commit of the last release.
const LastRelease = "eb2465e"

// ReleasedBinary returns the path of a service as LastRelease had it. It needs the repository's history.
func ReleasedBinary(ctx context.Context, name string) (string, error) {
	dir, err := buildWith(ctx, filepath.Join("lab", LastRelease), LastRelease, func(root, _ string) (string, []string, error) {
		source, err := releasedSource(ctx, root)
		return source, []string{"-buildvcs=false", serviceCommands}, err
	})
	return filepath.Join(dir, name), err
}

// releasedSource unpacks the release once, outside the repository, where no tool takes it for part of the checkout.
func releasedSource(ctx context.Context, root string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	parent := filepath.Join(cache, "tidemark", "lab", "releases")
	unlock, err := lockDirectory(ctx, parent)
	if err != nil {
		return "", err
	}
	defer unlock()
	source := filepath.Join(parent, LastRelease)
	if _, err := os.Stat(source); err == nil {
		return source, nil
	}
	partial, err := os.MkdirTemp(parent, "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if _, err := output(ctx, root, "git", "archive", "--prefix=source/", "--output", filepath.Join(partial, "source.tar"), LastRelease); err != nil {
		return "", fmt.Errorf("the lab needs commit %s, which a shallow clone lacks: %w", LastRelease, err)
	}
	if _, err := output(ctx, partial, "tar", "-xf", "source.tar"); err != nil {
		return "", err
	}
	return source, os.Rename(filepath.Join(partial, "source"), source)
}

// SetProgram chooses what the next Start runs, with the same arguments.
func (p *Process) SetProgram(path string) { p.command[0] = path }
