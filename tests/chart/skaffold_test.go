package chart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func readSkaffold(t *testing.T, into any) {
	text, err := os.ReadFile("../../skaffold.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, into))
}

func TestSkaffoldGivesEachDeploymentItsImage(t *testing.T) {
	var config struct {
		Build struct {
			Artifacts []struct {
				Image string
				Ko    struct{ Main string }
			}
		}
		Deploy struct {
			Helm struct {
				Releases []struct{ SetValueTemplates map[string]string }
			}
		}
	}
	readSkaffold(t, &config)
	built := map[string]string{}
	for _, artifact := range config.Build.Artifacts {
		assert.FileExists(t, filepath.Join("../..", artifact.Ko.Main, "main.go"))
		built["IMAGE_FULLY_QUALIFIED_"+strings.ReplaceAll(artifact.Image, "-", "_")] = "built/" + artifact.Image
	}
	flags := []string{"--show-only", "templates/deployments.yaml", "--show-only", "templates/validate.yaml"}
	for key, text := range config.Deploy.Helm.Releases[0].SetValueTemplates {
		var value strings.Builder
		require.NoError(t, template.Must(template.New(key).Option("missingkey=error").Parse(text)).Execute(&value, built))
		flags = append(flags, "--set", key+"="+value.String())
	}
	text, err := render(t, flags...)
	require.NoError(t, err, text)
	assert.Regexp(t, `TIDEMARK_PLACEHOLDER_INIT_IMAGE\s+value: "built/tidemark-true"`, text)
	delete(built, "IMAGE_FULLY_QUALIFIED_tidemark_true")
	require.Len(t, built, strings.Count(text, "kind: Deployment"))
	for _, image := range built {
		assert.Regexp(t, `- name: `+strings.TrimPrefix(image, "built/tidemark-")+`\s+image: "`+image+`"`, text)
	}
	assert.NotContains(t, text, "command:", "each image has its own entry point")
}

func TestSkaffoldFollowsItsSchema(t *testing.T) {
	path := os.Getenv("SKAFFOLD_SCHEMA")
	if path == "" {
		t.Skip("SKAFFOLD_SCHEMA does not name Skaffold's v4beta14.json")
	}
	schema, err := jsonschema.NewCompiler().Compile(path)
	require.NoError(t, err)
	var config map[string]any
	readSkaffold(t, &config)
	assert.NoError(t, schema.Validate(config))
	config["deploy"] = map[string]any{"helm": map[string]any{"release": true}}
	assert.Error(t, schema.Validate(config))
}
