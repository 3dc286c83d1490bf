// Package deploy gives the command line those of the chart's files that it prints.
package deploy

import _ "embed"

// Definitions holds the CustomResourceDefinitions of Queue and WarmRequest, as YAML.
//
//go:embed helm/tidemark/files/crds.yaml
var Definitions string
