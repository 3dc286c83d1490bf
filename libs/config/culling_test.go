package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACullingPolicyThatCannotWorkIsRefused(t *testing.T) {
	const gpuUse = "gpuUse: {prometheus: 'http://prometheus'}\n"
	for text, want := range map[string]string{
		"culling: {notebooks: {gpuTimeout: 1h}}":                                     "set gpuUse.prometheus",
		"culling: {notebooks: {overrides: [{gpu: true, gpuTimeout: 1h}]}}":           "set gpuUse.prometheus",
		gpuUse + "culling: {hubs: [{url: 'http://hub', gpuTimeout: 1h}]}":            "set the hub's namespace",
		"culling: {notebooks: {overrides: [{from: 2027-05-10, until: 2027-05-09}]}}": "the last day is before the first",
		"culling: {notebooks: {overrides: [{from: 10/05/2027}]}}":                    "a day cannot be",
		"culling: {notebooks: {overrides: [{from: 2027-05-10, timezone: Berlin}]}}":  "unknown time zone",
	} {
		parsed, problems := Parse(nil, []byte(text))
		assert.Nil(t, parsed, text)
		assert.Contains(t, problems.String(), want, text)
	}
}
