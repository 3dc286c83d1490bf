package config

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

func TestTheManualHasEveryKeyAndValidExamples(t *testing.T) {
	for page, root := range map[string]reflect.Type{"queues.md": reflect.TypeFor[QueuesSpec](), "configuration.md": reflect.TypeFor[Settings]()} {
		content, err := os.ReadFile("../../docs/" + page)
		require.NoError(t, err)
		for key := range keysUnder(root, map[reflect.Type]bool{}) {
			assert.True(t, regexp.MustCompile("[`.\n]"+key+"[`.:]").Match(content), "docs/%s does not describe %s", page, key)
		}
		examples := strings.Split(string(content), "```yaml\n")[1:]
		require.NotEmpty(t, examples)
		for _, example := range examples {
			example, _, _ = strings.Cut(example, "```")
			_, problems := Validate(page, []byte(example))
			assert.Empty(t, problems.String())
		}
	}
}

func keysUnder(declared reflect.Type, visited map[reflect.Type]bool) map[string]bool {
	for declared.Kind() == reflect.Pointer || declared.Kind() == reflect.Slice {
		declared = declared.Elem()
	}
	keys := map[string]bool{}
	if declared.Kind() != reflect.Struct || visited[declared] {
		return keys
	}
	visited[declared] = true
	for _, f := range yamlfile.FieldsOf(declared) {
		keys[f.Key] = true
		for key := range keysUnder(declared.FieldByIndex(f.Index).Type, visited) {
			keys[key] = true
		}
	}
	return keys
}
