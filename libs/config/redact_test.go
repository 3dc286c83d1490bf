package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARedactedConfigurationMeansTheSame(t *testing.T) {
	for _, text := range []Text{
		{[]byte(fixture(t, QueuesFile)), []byte(fixture(t, SettingsFile))},
		{[]byte(under(`[&a {name: a, resources: {max: {vcore: 2}}}, {<<: *a, name: b}]`)), []byte("signal:\npools:\n- name: p\n  nodeSelector: {a: ''}\n  max:\n")},
		{nil, []byte("culling:\n  hubs:\n  - url: http://hub:8081/hub/api/\n    proxyUrl: http://proxy\ngpuUse:\n  prometheus: http://prometheus:9090\n")},
		{},
	} {
		redacted, err := text.Redacted()
		require.NoError(t, err)
		want, problems := Parse(text.Queues, text.Settings)
		require.NotNil(t, want, "%s", problems)
		got, problems := Parse(redacted.Queues, redacted.Settings)
		require.NotNil(t, got, "%s", problems)
		assert.Equal(t, want.Partition, got.Partition)
		assert.Equal(t, want.Settings, got.Settings)
	}
}

func TestRedactionLeavesNoSecret(t *testing.T) {
	redacted, err := Text{[]byte("# s3cret\n" + UnlimitedQueues + " # s3cret\n\n# s3cret\n"), []byte(`
buffers: # s3cret
- {name: a, requests: {cpu: 1}, schedule: [{calendar: &feed "webcal://example.com/s3cret.ics?key=s3cret", seats: 1}]}
- name: b
  requests: {cpu: 1}
  holidayCalendar: https://example.com/s3cret
  schedule: [{calendar: *feed, seats: 1}, {<<: {calendar: "https://example.com/s3cret-overridden", seats: 1}, calendar: *feed}]
`)}.Redacted()
	require.NoError(t, err)
	assert.NotContains(t, string(redacted.Queues)+string(redacted.Settings), "s3cret")
	parsed, problems := Parse(redacted.Queues, redacted.Settings)
	require.NotNil(t, parsed, "%s", problems)
	assert.Len(t, parsed.Settings.Calendars(), 2)
	again, err := redacted.Redacted()
	require.NoError(t, err)
	assert.Equal(t, redacted, again)
}

func TestAProposalIsJudgedBesideWhatIsInForce(t *testing.T) {
	inForce := Text{[]byte(under(`[{name: a}]`)), []byte("signal: {enabled: false}")}
	propose := func(text string) (Text, string) {
		proposed, problems := Propose("new.yaml", []byte(text), inForce, time.Time{}, nil)
		return proposed, problems.Errors().String()
	}
	queues := under(`[{name: b}]`)
	proposed, errs := propose(queues)
	assert.Empty(t, errs)
	assert.Equal(t, Text{[]byte(queues), inForce.Settings}, proposed)

	proposed, errs = propose("kind: ConfigMap\ndata: {queues.yaml: '" + UnlimitedQueues + "', tidemark.yaml: '" + DefaultSettings + "'}")
	assert.Empty(t, errs)
	assert.Equal(t, Text{[]byte(UnlimitedQueues), []byte(DefaultSettings)}, proposed)

	for text, cause := range map[string]string{
		"":                    "the file is empty",
		"partitions: []":      "new.yaml: error: the file is missing or empty, which would lift every quota",
		"signal: {enabld: 1}": "new.yaml:1:10",
		"kind: ConfigMap\ndata: {tidemark.yaml: 'formatVersion: 1'}": "would lift every quota",
	} {
		_, errs = propose(text)
		assert.Contains(t, errs, cause)
	}
}
