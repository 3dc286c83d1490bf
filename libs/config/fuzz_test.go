package config

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

func FuzzQueues(f *testing.F) {
	f.Add([]byte(fixture(f, QueuesFile)))
	f.Add([]byte(UnlimitedQueues))
	f.Add([]byte(under(`[&a {name: a, resources: {guaranteed: {cpu: 1}, max: {vcore: 2, a.b/c: 0}}, limits: [{users: ["*"], maxapplications: 1}]}, {<<: *a, name: b, queues: [*a]}]`)))
	f.Add([]byte(withRule(`{name: fixed, value: a.b, create: true, parent: {name: user}, filter: {type: deny, users: ["^a{2,}"]}}`)))
	f.Fuzz(func(t *testing.T, text []byte) {
		if config := checkEdit(t, text, func(text []byte) (queues, settings []byte) { return text, nil }); config != nil {
			require.NotEmpty(t, config.Partition.Rules)
			require.False(t, config.Partition.Root.Leaf)
			checkQueue(t, config.Partition.Root, nil, map[string]bool{})
		}
	})
}

func FuzzSettings(f *testing.F) {
	f.Add([]byte(fixture(f, SettingsFile)))
	f.Add([]byte(`buffers: [{name: b, requests: {cpu: 1e3}, schedule: [{cron: "*/5 2 29 2 *", for: 1h, seats: 1, timezone: Europe/Berlin, except: [2028-02-01..2028-03-01]}]}]`))
	f.Add([]byte(`{pools: [&p {name: a, min: 1, max: 2, allocatable: {vcore: 500m}}], culling: {hubs: [{url: "http://h/"}], notebooks: {}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if config := checkEdit(t, text, func(text []byte) (queues, settings []byte) { return []byte(UnlimitedQueues), text }); config != nil {
			checkSettings(t, &config.Settings)
		}
	})
}

// FuzzManifest requires that each problem of a ConfigMap is one printable line, and points at a line that the file has.
func FuzzManifest(f *testing.F) {
	f.Add([]byte("kind: ConfigMap\ndata:\n  tidemark.yaml: |\n    signal: &a {<<: *a}\n"))
	f.Add([]byte("metadata: {name: tidemark-config}\ndata: {queues.yaml: \"partitions:\\n- queues: 1\", other: 'pools: []'}\nbinaryData: {tidemark.yaml.gz: H4sI}\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		_, problems := Validate("file", text)
		for _, problem := range problems {
			checkWording(t, problem, text)
			if problem.File == "file" {
				require.LessOrEqual(t, problem.Line, linesOf(text), "%s", problem)
			}
		}
	})
}

func checkWording(t *testing.T, problem yamlfile.Problem, text []byte) {
	require.False(t, strings.ContainsFunc(problem.String(), unicode.IsControl), "%q", problem)
	if !bytes.ContainsAny(text, `%\`) {
		require.NotContains(t, problem.String(), "%!")
	}
}

// linesOf counts as YAML does, for which two more characters end a line, and the end of the text may start one.
func linesOf(text []byte) int {
	plain := plaintext.Of(string(text))
	return 2 + strings.Count(plain, "\n") + strings.Count(plain, "\u2028") + strings.Count(plain, "\u2029")
}

// checkEdit returns the configuration of a text, or nil. What an edit may say must mean the same once it is stored, or saved on Windows.
func checkEdit(t *testing.T, text []byte, as func([]byte) (queues, settings []byte)) *Config {
	queues, settings := as(text)
	checkInvariants(t, queues, settings)
	edit, problems := ParseEdit(queues, settings)
	require.Equal(t, len(problems.Errors()) > 0, edit == nil)
	if edit == nil {
		return nil
	}
	stored, _ := Parse(queues, settings)
	require.Equal(t, edit, stored)
	if plain := plaintext.Of(string(text)); utf8.ValidString(plain) && 4*len(plain) < MaxBytes/2 {
		saved, problems := ParseEdit(as([]byte(inUTF16("\ufeff"+strings.ReplaceAll(plain, "\n", "\r\n"), binary.LittleEndian))))
		require.Equal(t, edit, saved, "%s", problems)
	}
	return edit
}

func checkAmounts(t *testing.T, list resources.List) {
	require.LessOrEqual(t, len(list), MaxResources)
	for i, amount := range list {
		require.True(t, isResourceName(amount.Name) && amount.Value >= 0 && amount.Value <= resources.MaxValue, "%v", amount)
		require.True(t, i == 0 || list[i-1].Name < amount.Name)
	}
}

func checkQueue(t *testing.T, queue *Queue, above []*Queue, seen map[string]bool) {
	require.True(t, queuepath.IsFull(queue.Path) && !seen[queue.Path], queue.Path)
	require.False(t, queue.Leaf && len(queue.Children) > 0)
	seen[queue.Path] = true
	within := func(amounts, bounds resources.List) {
		checkAmounts(t, amounts)
		for _, bound := range bounds {
			require.LessOrEqual(t, amounts.Get(bound.Name), bound.Value, "%s of %s", bound.Name, queue.Path)
		}
	}
	above = append(above, queue)
	for _, ancestor := range above {
		within(queue.Max, ancestor.Max)
		within(queue.Guaranteed, ancestor.Max)
	}
	for _, limit := range queue.Limits {
		within(limit.Max, queue.Max)
		require.NotZero(t, len(limit.Users)+len(limit.Groups))
	}
	for _, child := range queue.Children {
		require.Equal(t, queue.Path, queuepath.Parent(child.Path))
		checkQueue(t, child, above, seen)
	}
}

func checkSettings(t *testing.T, settings *Settings) {
	require.Positive(t, min(settings.Signal.GrantTimeout, settings.Signal.NodeTimeout, settings.Reservation.After, settings.Reservation.Timeout))
	for _, pool := range settings.Pools {
		require.True(t, pool.Name != "" && pool.Min >= 0 && (pool.Max == nil || pool.Min <= *pool.Max), "%+v", pool)
		checkAmounts(t, pool.Allocatable)
	}
	for _, buffer := range settings.Buffers {
		require.NotEmpty(t, buffer.Requests)
		checkAmounts(t, buffer.Requests)
		for _, window := range buffer.Schedule {
			require.Positive(t, window.For)
			now := time.Date(2027, 3, 28, 0, 59, 0, 0, time.UTC)
			next := window.Next(now)
			require.True(t, next.IsZero() || next.After(now) && next.Equal(window.Next(next.Add(-time.Second))), "%s", next)
		}
	}
	for _, hub := range settings.Culling.Hubs {
		require.True(t, isPlainURL(hub.URL) && isPlainURL(hub.ProxyURL), "%q and %q", hub.URL, hub.ProxyURL)
		require.NotEqual(t, hub.TokenEnv == "", hub.TokenFile == "")
		require.True(t, hub.Timeout > 0 && hub.Every > 0 && hub.Concurrency > 0)
	}
}
