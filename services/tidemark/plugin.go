package main

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// asInvoked fits the root command to the name that the program was run by. kubectl runs
// kubectl-tidemark for `kubectl tidemark`, and kubectl_complete-tidemark for its completions.
func asInvoked(root *cobra.Command, arguments []string) *cobra.Command {
	switch strings.TrimSuffix(filepath.Base(arguments[0]), ".exe") {
	case "kubectl-tidemark":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl tidemark"}
	case "kubectl_complete-tidemark":
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, arguments[1:]...))
	}
	return root
}
