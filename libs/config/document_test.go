package config

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func inUTF16(text string, order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	queues, settings := fixture(t, QueuesFile), fixture(t, SettingsFile)
	want := parseClean(t, queues, settings)
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	scalars := regexp.MustCompile(`: ([\d.]+|true|false)([,}\n])`)
	for name, save := range map[string]func(string) string{
		"BOM":              func(text string) string { return "\ufeff" + text },
		"CRLF":             crlf,
		"UTF-16LE":         func(text string) string { return inUTF16("\ufeff"+crlf(text), binary.LittleEndian) },
		"UTF-16BE":         func(text string) string { return inUTF16("\ufeff"+text, binary.BigEndian) },
		"document markers": func(text string) string { return "---\n" + text + "---\n# end\n" },
		"quoted scalars":   func(text string) string { return scalars.ReplaceAllString(text, `: "$1"$2`) },
		"yes and no":       strings.NewReplacer("enabled: true", "enabled: Yes", "enabled: false", "enabled: off").Replace,
		"JSON": func(text string) string {
			var value any
			require.NoError(t, yaml.Unmarshal([]byte(text), &value))
			encoded, err := json.MarshalIndent(value, "", "\t")
			require.NoError(t, err)
			return string(encoded)
		},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, parseClean(t, save(queues), save(settings))) })
	}
}

func TestUTF16WithoutAByteOrderMarkIsRefusedInAnEditAndOpensIfStored(t *testing.T) {
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		_, problems := ParseEdit(nil, []byte(inUTF16("pools: []", order)))
		assert.Contains(t, problems.Errors().String(), "UTF-16 without a byte order mark; save it as UTF-8")

		stored, problems := Parse(nil, []byte(inUTF16("signal: {poolsComplete: true}\npools: [{name: a, nodeSelector: {a: b}}]", order)))
		require.NotNil(t, stored, "%v", problems)
		assert.True(t, stored.Settings.Signal.PoolsComplete)
	}
}

func TestMergeKeys(t *testing.T) {
	merged := parseClean(t, "", `
pools:
  - &a {name: a, nodeSelector: &selector {x: y}, min: 1, max: 5}
  - &b {max: 9, <<: *a, name: b}
  - {<<: [*b, *a], name: c, nodeSelector: {<<: *selector, z: }}`)
	assert.Equal(t, parseClean(t, "", `
pools:
  - {name: a, nodeSelector: {x: y}, min: 1, max: 5}
  - {name: b, nodeSelector: {x: y}, min: 1, max: 9}
  - {name: c, nodeSelector: {x: y, z: ""}, min: 1, max: 9}`), merged)
}

func TestLimitsOnInput(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	half := strings.Repeat("#", MaxBytes/2)
	for text, files := range map[string][2]string{
		"larger than 640 KiB": {half, half + "#"},
		"250000 values":       {laughs},
		"8 MiB":               {"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a, ", 100) + "]"},
		"nested more than 64": {strings.Repeat("[", 100) + strings.Repeat("]", 100)},
		"its own anchor":      {"partitions: &loop [{queues: *loop}]"},
		"max depth":           {strings.Repeat("[", 20_000)},
	} {
		config, problems := Parse([]byte(files[0]), []byte(files[1]))
		assert.Nil(t, config)
		require.Len(t, problems, 1)
		assert.Contains(t, problems.String(), text)
	}
	parseClean(t, half, half)
}

// checkInvariants states what must hold for any input at all.
func checkInvariants(t *testing.T, queues, settings []byte) {
	config, problems := Parse(queues, settings)
	require.Equal(t, len(problems.Errors()) > 0, config == nil, "%s", problems)
	texts := map[string][]byte{QueuesFile: withByteOrderMark(queues), SettingsFile: withByteOrderMark(settings)}
	for _, problem := range problems {
		checkWording(t, problem, texts[problem.File])
		if problem.Fix != "" && len(queues)+len(settings) <= MaxBytes {
			require.Positive(t, problem.Line, "%s", problem)
			require.LessOrEqual(t, problem.Line, linesOf(texts[problem.File]), "%s", problem)
		}
	}
	again, problemsAgain := Parse(queues, settings)
	require.Equal(t, problems, problemsAgain)
	require.Equal(t, config, again)
}

func TestRandomDamage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	token := regexp.MustCompile(`[\w./@*-]+|\s+|.`)
	junk := []string{"", "~", "[]", "{}", "0", "-1", `""`, `"\n"`, "root", "&x ", "*x", "<<", "1e99", "李", "\n", "\t", "'"}
	damage := func(text string) []byte {
		tokens := token.FindAllString(text, -1)
		for range random.IntN(4) {
			from := [][]string{junk, tokens}[random.IntN(2)]
			tokens[random.IntN(len(tokens))] = from[random.IntN(len(from))]
		}
		return []byte(strings.Join(tokens, ""))
	}
	queues, settings := fixture(t, QueuesFile), fixture(t, SettingsFile)
	for range 150 {
		checkInvariants(t, damage(queues), damage(settings))
	}
}

func TestOrderOfKeysIsFree(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var shuffle func(node *yaml.Node)
	shuffle = func(node *yaml.Node) {
		if node.Kind == yaml.MappingNode {
			pairs := slices.Collect(slices.Chunk(node.Content, 2))
			random.Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
			node.Content = slices.Concat(pairs...)
		}
		for _, child := range node.Content {
			shuffle(child)
		}
	}
	shuffled := func(text string) string {
		var document yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(text), &document))
		shuffle(&document)
		encoded, err := yaml.Marshal(&document)
		require.NoError(t, err)
		return string(encoded)
	}
	queues, settings := fixture(t, QueuesFile), fixture(t, SettingsFile)
	want := parseClean(t, queues, settings)
	for range 30 {
		assert.Equal(t, want, parseClean(t, shuffled(queues), shuffled(settings)))
	}
}

func BenchmarkParse5000Queues(b *testing.B) {
	var queues strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&queues, "- {name: team-%d, resources: {guaranteed: {vcore: 1}, max: {vcore: 8, memory: 32Gi}}}\n", i)
	}
	text := []byte(under(queues.String()))
	for b.Loop() {
		config, _ := Parse(text, nil)
		require.NotNil(b, config)
	}
}
