package workload

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

func TestABadLineOfARecordingIsNamed(t *testing.T) {
	const good = RecordingHeader + "\r\n\n" + `{"namespace":"n","requests":{"cpu":1},"arrives":0}` + "\n"
	for text, want := range map[string]string{
		`{"recordedPods":2}`:                                "pods.jsonl:1: this release reads only",
		good + `{"namespace":"n","arrives":-1}`:             "pods.jsonl:4: arrives, runs and withdrawn are seconds",
		good + `{"namespace":"n","runs":1e300}`:             "pods.jsonl:4: arrives, runs and withdrawn are seconds",
		good + `{"namespace":"n","pool":"renamed"}`:         `pods.jsonl:4: the pod needs the pool "renamed"`,
		good + `{"namespace":"n","queue":"a b"}`:            "pods.jsonl:4: queue cannot be",
		good + `{"namespace":"n","requests":{"cpu":-1}}`:    "pods.jsonl:4: a request is negative",
		good + `{"namespace":"n","gang":"g","withdrawn":1}`: "pods.jsonl:4: a member of a gang",
		good + `{"namespace":"n","run":5}`:                  `pods.jsonl:4: json: unknown field "run"`,
		good + `{"namespace":"n","ru`:                       "pods.jsonl:4: ",
	} {
		s, problems := scenario.Read("s.yaml", []byte("pools: [{name: p, allocatable: {cpu: 4}}]"))
		require.Empty(t, problems.String())
		_, err := Build(s, File{Name: "pods.jsonl", Content: io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))}, func(string) {})
		assert.ErrorContains(t, err, want)
	}
}
