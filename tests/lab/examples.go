package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// NewGoExample builds a program of examples/consumers. It starts nothing.
func NewGoExample(ctx context.Context, dir, name string) (*Process, error) {
	programs, err := build(ctx, "lab", "./examples/consumers/"+name)
	return NewProcess(dir, name, filepath.Join(programs, name)), err
}

// NewNodeExample installs a program of examples/consumers in dir, from its lock file. It starts nothing.
func NewNodeExample(ctx context.Context, dir, name string) (*Process, error) {
	for _, program := range []string{"node", "npm"} {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("%w %s: %w", ErrMissingProgram, program, err)
		}
	}
	root, err := Root(ctx)
	if err != nil {
		return nil, err
	}
	for _, file := range []string{"package.json", "package-lock.json", name + ".js"} {
		text, err := os.ReadFile(filepath.Join(root, "examples", "consumers", name, file))
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, file), text, 0o644)); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	_, err = output(ctx, dir, "npm", "ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
	return NewProcess(dir, name, "node", name+".js"), err
}
