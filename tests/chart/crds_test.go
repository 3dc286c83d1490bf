package chart

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/tidemark-dev/tidemark/deploy"
)

func TestTheChartInstallsThePrintedDefinitionsOnRequestAndKeepsThem(t *testing.T) {
	text, err := render(t)
	require.NoError(t, err, text)
	assert.NotContains(t, text, "CustomResourceDefinition")

	text, err = render(t, "--set", "crds.install=true", "--show-only", "templates/crds.yaml")
	require.NoError(t, err, text)
	assert.Equal(t, 2, strings.Count(text, "helm.sh/resource-policy: keep"))
	specs := func(documents string) (specs []any) {
		for document := range strings.SplitSeq(documents, "\n---\n") {
			var object map[string]any
			require.NoError(t, yaml.Unmarshal([]byte(document), &object))
			specs = append(specs, object["spec"])
		}
		return specs
	}
	assert.Equal(t, specs(deploy.Definitions), specs(text))
}
