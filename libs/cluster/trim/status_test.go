package trim

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/internal/testbed/allocation"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/plaintext"
)

func TestAStatusPastALimitIsRefusedInLittleMemory(t *testing.T) {
	const heading = textStatusHeading + " noon:\nNodeGroups:\n"
	for text, want := range map[string]string{
		strings.Repeat("a: 1\n", 2000):                                 `line 2: key "a" is given twice`,
		"nodeGroups: [" + strings.Repeat("a,", 500_000) + "]":          "line 1: the file has more than 100000 commas",
		"nodeGroups: [" + strings.Repeat("{name: a},", 1001) + "]":     "more than 1000 node groups",
		"nodeGroups: &a [*a]":                                          "line 1: values are nested more than 64 deep",
		heading + strings.Repeat("Name:\n", 170_000):                   "more than 1000 node groups",
		heading + "Name: a\nHealth: " + strings.Repeat("a= ", 300_000): "node group 1: its Health is longer than 1024 bytes",
	} {
		var status *cluster.AutoscalerStatus
		assert.Less(t, allocation.Of(func() { status = ParseAutoscalerStatus(text) }), 16*allocation.MiB, want)
		assert.Contains(t, status.Problem, want)
	}
}

func TestAStatusMayHaveAThousandGroups(t *testing.T) {
	groups := make([]cluster.GroupStatus, maxStatusGroups)
	for i := range groups {
		groups[i] = cluster.GroupStatus{Name: fmt.Sprintf("g%04d", i), Min: new(0), Max: new(i)}
	}
	asText, asYAML := writeStatus(groups, 0)
	for _, text := range []string{asText, asYAML} {
		assert.Equal(t, &cluster.AutoscalerStatus{Groups: groups}, ParseAutoscalerStatus(text))
	}
}

// FuzzAutoscalerStatus requires a status to be refused whole, or to give sound groups whatever its line ends.
func FuzzAutoscalerStatus(f *testing.F) {
	asText, asYAML := writeStatus([]cluster.GroupStatus{{Name: "b", Min: new(0), Max: new(3), BackedOff: true}, {Name: "a", Min: new(1), Max: new(1)}}, 0)
	f.Add(asText)
	f.Add(asYAML)
	f.Add(`nodeGroups: [&a {name: a, scaleUp: {status: Backoff, backoffInfo: {errorCode: X, errorMessage: "a\nb"}}}, {<<: *a, name: b}, ~]`)
	f.Fuzz(func(t *testing.T, text string) {
		status := ParseAutoscalerStatus(text)
		require.True(t, status.Problem == "" || status.Groups == nil)
		require.LessOrEqual(t, len(status.Problem), maxProblemLength)
		require.LessOrEqual(t, len(status.Groups), maxStatusGroups)
		for i, group := range status.Groups {
			require.True(t, group.Name != "" && len(group.Name) <= 2*maxNameLength && utf8.ValidString(group.Name+group.Error))
			require.True(t, i == 0 || status.Groups[i-1].Name < group.Name)
			require.True(t, group.Max == nil || ptr.Deref(group.Min, 0) <= *group.Max)
			require.GreaterOrEqual(t, min(ptr.Deref(group.Min, 0), group.LongUnregistered), 0)
			require.True(t, len(group.Error) <= maxErrorLength && !strings.Contains(group.Error, "\n") && (group.BackedOff || group.Error == ""))
		}
		if len(text) < maxStatusBytes/4 {
			require.Equal(t, status, ParseAutoscalerStatus("\ufeff"+strings.ReplaceAll(plaintext.Of(text), "\n", "\r\n")))
		}
	})
}
