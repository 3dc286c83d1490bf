package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMistakesInGPUUseAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"{idleBelow: 5}":                                                  "prometheus",
		"{prometheus: 'http://p', idleBelow: 0}":                          "idleBelow is in percent",
		"{prometheus: 'http://p', idleBelow: 101}":                        "idleBelow is in percent",
		"{prometheus: 'http://p', series: [{selector: 'avg(use)'}]}":      "is no series selector",
		"{prometheus: 'http://p', series: [{selector: 'use[5m]'}]}":       "is no series selector",
		"{prometheus: 'http://p', series: [{selector: u, fullScale: 0}]}": "fullScale must be above 0",
	} {
		_, problems := Parse(nil, []byte("gpuUse: "+text))
		assert.Contains(t, problems.Errors().String(), want, text)
	}
}
