package config

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

const signalOff = "signal: {enabled: false}"

var (
	limited = under("[{name: a, resources: {max: {vcore: 2}}}]")
	blanks  = []string{"", " \n", "# later\n", "---\n", "{}", "null", "\ufeff"}
)

func holding(keysAndTexts ...string) *corev1.ConfigMap {
	configMap := &corev1.ConfigMap{Data: map[string]string{}}
	for i := 0; i < len(keysAndTexts); i += 2 {
		configMap.Data[keysAndTexts[i]] = keysAndTexts[i+1]
	}
	return configMap
}

func TestAMissingFileLiftsNothing(t *testing.T) {
	saved := holding(QueuesFile, limited, SettingsFile, signalOff)
	refused := func(current *corev1.ConfigMap, wayOut string) {
		t.Helper()
		verdict := Judge(current, saved)
		assert.Contains(t, verdict.Problems.Errors().String(), wayOut, current)
		assert.Equal(t, []string{limited, signalOff}, []string{string(verdict.Queues), string(verdict.Settings)})
	}
	refused(nil, UnlimitedQueues)
	refused(holding(), UnlimitedQueues)
	refused(holding(SettingsFile, signalOff), UnlimitedQueues)
	refused(holding(QueuesFile, limited), DefaultSettings)
	for _, blank := range append(blanks, "partitions:", "partitions: []", "checksum: A") {
		refused(holding(QueuesFile, blank, SettingsFile, signalOff), UnlimitedQueues)
	}
	for _, blank := range blanks {
		refused(holding(QueuesFile, limited, SettingsFile, blank), DefaultSettings)
	}
}

func TestLimitsAreLiftedOnPurpose(t *testing.T) {
	lifted := holding(QueuesFile, UnlimitedQueues, SettingsFile, DefaultSettings)
	assert.Empty(t, Judge(lifted, holding(QueuesFile, limited, SettingsFile, signalOff)).Problems)
	for _, saved := range []*corev1.ConfigMap{nil, holding(), lifted} {
		assert.Empty(t, Judge(nil, saved).Problems)
		assert.Empty(t, Judge(holding(), saved).Problems)
	}
}

func TestAMisnamedFileIsRefusedEvenAtFirst(t *testing.T) {
	for key, text := range map[string]string{
		"queues.yml": "", "Queues.yaml": "", "queue.yaml": "", "QUEUE.YML": "", "queues": "", "queues.json": "", "queues_yaml": "",
		"tidemark.yml": "", "tidemrak.yaml": "", "queues.yaml.txt": limited, "yunikorn.yaml": limited, "settings.yaml": signalOff,
	} {
		for _, current := range []*corev1.ConfigMap{
			holding(key, text), {BinaryData: map[string][]byte{key: []byte(text)}}, {BinaryData: map[string][]byte{key + ".gz": gzipped(t, text)}},
		} {
			assert.Nil(t, Judge(current, nil).Config, key)
			assert.NotNil(t, Judge(current, current).Config, "%s opens once stored", key)
		}
	}
	other := holding(QueuesFile, limited, "queues.yaml.bak", limited, "term.ics", "BEGIN:VCALENDAR", "tidemark.ics", "", "queues.md", "# Notes")
	assert.False(t, Judge(other, nil).Refused())
}

func TestAStoredConfigurationThatIsNowRefusedStaysInForce(t *testing.T) {
	same := holding(QueuesFile, under("[{name: a, resources: {max: {cpu: 2}}, properties: {preemption.policy: disable}}]"))
	verdict := Judge(same, same)
	assert.True(t, verdict.Refused())
	assert.Equal(t, "2 cpu", verdict.Config.Partition.Root.Children[0].Max.String())
}

func TestALastGoodConfigurationOfANewerFormatIsNotTakenForNone(t *testing.T) {
	newer := holding("everything.bin", "?")
	newer.Annotations = map[string]string{FormatAnnotation: "2"}
	verdict := Judge(nil, newer)
	assert.Nil(t, verdict.Config)
	require.ErrorIs(t, verdict.NoLastGood, ErrFormat)
	assert.False(t, Judge(holding(QueuesFile, limited), newer).Refused())
}

func TestNoSequenceOfAccidentsLiftsAQuota(t *testing.T) {
	keys := []string{QueuesFile, QueuesFile, SettingsFile, "queues.yml", "tidemark.yml", "term.ics"}
	texts := append([]string{limited, limited, limited, signalOff, "{", "partitions: []"}, blanks...)
	for seed := range uint64(20) {
		random, saved := rand.New(rand.NewPCG(seed, 0)), holding(QueuesFile, limited)
		for range 30 {
			current := holding()
			for range random.IntN(3) {
				current.Data[keys[random.IntN(len(keys))]] = texts[random.IntN(len(texts))]
			}
			verdict := Judge(current, saved)
			require.Equal(t, limited, string(verdict.Queues), "seed %d: %v", seed, current.Data)
			if !verdict.Refused() {
				saved = current
			}
		}
	}
}
