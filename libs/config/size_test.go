package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/internal/testbed/allocation"
)

// numbered joins so many texts, in each of which # is its number.
func numbered(count int, text string) string {
	entries := make([]string, count)
	for i := range entries {
		entries[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i))
	}
	return strings.Join(entries, ",")
}

func TestALimitRefusesAnEditThatPassesItAndNothingThatIsStored(t *testing.T) {
	filled := func(around string) func(int) string {
		start, end, _ := strings.Cut(around, "#")
		return func(bytes int) string { return start + strings.Repeat("x", bytes) + end }
	}
	listed := func(around, entry string) func(int) string {
		return func(count int) string { return strings.Replace(around, "#", numbered(count, entry), 1) }
	}
	for want, limit := range map[string]struct {
		most int
		text func(int) string
	}{
		"max names more than 128 resources":        {128, listed(under("[{name: a, resources: {max: {#}}}]"), "a.b/r#: 1")},
		"requests names more than 128 resources":   {128, listed("buffers: [{name: a, requests: {#}}]", "a.b/r#: 1")},
		"more than 1000 entries of placementrules": {1000, listed(withRule("#"), "{name: user}")},
		"more than 1000 entries of pools":          {1000, listed("pools: [#]", "{name: p#}")},
		"more than 65536 bytes in the names":       {128, listed("pools: [#]", "{name: "+strings.Repeat("p", 509)+"#}")},
		"url is longer than 512 bytes":             {512 - len("http://"), filled("culling: {hubs: [{url: 'http://#'}]}")},
		"tokenFile is longer than 4096 bytes":      {4096, filled("culling: {hubs: [{url: 'http://h', tokenFile: #}]}")},
		"more than 5000 entries of disabledQueues": {5000, listed("signal: {disabledQueues: [#]}", "root")},
	} {
		files := func(count int) (queues, settings []byte) {
			text := []byte(limit.text(count))
			if strings.HasPrefix(string(text), "partitions") {
				return text, nil
			}
			return nil, text
		}
		_, problems := ParseEdit(files(limit.most))
		assert.Empty(t, problems.Errors().String(), want)
		_, problems = ParseEdit(files(limit.most + 1))
		require.Len(t, problems.Errors(), 1, want)
		assert.Regexp(t, `^\w+\.yaml:\d+:\d+: error: .*`+want, problems.Errors().String())
		stored, problems := Parse(files(limit.most + 1))
		require.NotNil(t, stored, "%s", problems)
	}
}

func TestWhatIsStoredPastALimitIsReadWhole(t *testing.T) {
	stored, problems := Parse([]byte(under("[{name: a, resources: {max: {"+numbered(200, "a.b/r#: 1")+"}}}]")), []byte("pools: ["+numbered(1001, "{name: p#, nodeSelector: {a: b}}")+"]"))
	require.Len(t, problems.Warnings(), 2)
	assert.Len(t, stored.Partition.Root.Children[0].Max, 200)
	assert.Len(t, stored.Settings.Pools, 1001)
}

func TestAShortTextCannotAskForMuchMemory(t *testing.T) {
	costly := `&r {name: user, filter: {users: ["` + strings.Repeat("a{1000}", 100) + `"]}}, ` + numbered(900, "*r")
	for name, test := range map[string]struct{ text, want string }{
		"patterns": {withRule(costly), "more than 200000 steps in regular expressions"},
		"patterns in a partition that is not used": {
			"partitions: [{queues: [{name: root}]}, {name: other, queues: [{name: root}], placementrules: [" + costly + "]}]", "more than 200000 steps",
		},
		"windows": {
			"buffers: [{name: a, requests: {cpu: 1}, schedule: [&w {cron: '@daily', for: 1h, seats: 1, timezone: Europe/Berlin}, " + numbered(5000, "*w") + "]}]",
			"more than 5000 entries of schedule",
		},
		"an ACL":   {under("[{name: a, submitacl: '" + strings.Repeat(",", maxListedNames) + "'}]"), "more than 500000 names in ACLs"},
		"manifest": {"kind: ConfigMap\ndata: {" + strings.Repeat("a,", maxManifestSeparators) + "}", "file:2:1: error: the file has more than 400000 commas"},
	} {
		used := allocation.Of(func() {
			_, problems := Validate("file", []byte(test.text))
			require.Len(t, problems.Errors(), 1, name)
			assert.Contains(t, problems.Errors().String(), test.want)
		})
		assert.Less(t, used, 32*allocation.MiB, name)
	}
}

func TestOtherKeysOfTheConfigMapCostLittle(t *testing.T) {
	compressed := gzipped(t, "\x01"+strings.Repeat("#", MaxBytes/2))
	configMap := &corev1.ConfigMap{Data: map[string]string{QueuesFile: UnlimitedQueues}, BinaryData: map[string][]byte{}}
	for i := range 1000 {
		configMap.BinaryData[fmt.Sprintf("%03d.gz", i)] = compressed
	}
	var verdict Verdict
	assert.Less(t, allocation.Of(func() { verdict = Judge(configMap, configMap) }), 64*allocation.MiB)
	assert.Regexp(t, `^003.gz: .*more than 1 MiB, so tidemark.yaml may be among them.*\n256.gz: .*more than 256 keys`, verdict.Problems.Errors().String())
	assert.NotNil(t, verdict.Config, "it opens as the last good one")
}
