package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

func TestAChargeIsReadInThousandths(t *testing.T) {
	for text, want := range map[string]Fraction{
		"": 1000, "2": 2000, "0.25": 250, ".5": 500, "0.2500": 250, "250m": 250, "1/7": 142, "1000": 1_000_000,
		"0": 0, "-1": 0, "1001": 0, "1/0": 0, "1/1001": 0, "0.0001": 0, "half": 0, "[1]": 0, "99999999999999999999": 0,
	} {
		c, problems := ParseEdit(nil, []byte("devices:\n- class: a\n  resource: a.io/gpu\n  charge: "+text))
		if want == 0 {
			assert.Regexp(t, `^tidemark.yaml:4:11: error: charge cannot be .*1/7$`, problems.String(), text)
		} else if assert.Empty(t, problems, text) {
			assert.Equal(t, want, c.Settings.Devices[0].Charge, text)
		}
	}
}

func TestMistakesInDevicesAndFlavorsHaveTheirPlace(t *testing.T) {
	const a100 = "flavors:\n- {name: a100, resource: a.io/gpu, nodeSelector: {model: a}}\n"
	for settings, want := range map[string]string{
		"devices: [{resource: a.io/gpu}]":                                        "1:11: error: the rule names no devices",
		"devices: [{class: a, request: a.io/x, resource: a.io/gpu}]":             "1:31: error: a rule takes only one of class and request",
		"devices: [{request: a.io/x, attributes: {a: b}, resource: a.io/gpu}]":   "1:41: error: attributes need a class",
		"devices: [{class: a, resource: cpu}]":                                   "an extended resource",
		"devices: [{class: a, resource: flavor.tidemark.dev/a}]":                 "an extended resource",
		"devices: [{class: a, resource: a.io/fpga, charge: 0.5}]":                `1:51: error: "a.io/fpga" is counted in whole units`,
		"flavors: [{name: a/b, resource: a.io/gpu, nodeSelector: {a: b}}]":       "1:18: error: name cannot be",
		"flavors: [{name: a, resource: a.io/gpu, nodeSelector: {}}]":             `1:55: error: flavor "a" has an empty nodeSelector`,
		a100 + "- {name: A100, resource: a.io/gpu, nodeSelector: {model: b}}":    `3:10: error: flavor "A100" is defined twice`,
		a100 + "- {name: b, resource: a.io/gpu, nodeSelector: {model: a, x: z}}": `3:3: warning: no node has the flavor "b", because "a100" comes first`,
	} {
		_, problems := ParseEdit(nil, []byte(settings))
		assert.Len(t, problems, 1, settings)
		assert.Contains(t, problems.String(), want)
	}
}

func TestQueuesLimitPartsOfGPUsAndModels(t *testing.T) {
	c, problems := ParseEdit([]byte(`partitions:
- queues:
  - name: a
    submitacl: "*"
    parent: true
    resources: {max: {a.io/gpu: 1.5, vcore: 1}, guaranteed: {a.io/gpu: 1/2}}
    childtemplate: {resources: {max: {flavor.tidemark.dev/a100: 1k}}}
    limits: [{users: [u], maxresources: {flavor.tidemark.dev/a10: 250m}}]
`), []byte("flavors: [{name: a100, resource: a.io/gpu, nodeSelector: {model: a}}]"))
	assert.Equal(t, `queues.yaml:8:42: warning: tidemark.yaml has no flavor "a10", so no pod counts toward this; did you mean flavor.tidemark.dev/a100?`, problems.String())
	require.NotNil(t, c)
	queue := c.Partition.Root.Children[0]
	assert.Equal(t, "1.5 a.io/gpu, 1 cpu", queue.Max.String())
	assert.Equal(t, "0.5 a.io/gpu", queue.Guaranteed.String())
	assert.EqualValues(t, 1000, queue.Template.Max[0].RoundedUp())
	for name, want := range map[string]bool{"a.io/gpu": true, resources.CPU: true, resources.FlavorPrefix + "a100": true, resources.FlavorPrefix + "a10": true, resources.Memory: false} {
		assert.Equal(t, want, c.Limits(name), name)
	}

	_, err := ParseAmount("a.io/gpu", "0.5")
	assert.EqualError(t, err, "write a whole number", "no pod can request a part")
}
