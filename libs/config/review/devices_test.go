package review

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
)

func TestClassesRulesAndFlavorsMakeAResourceKnown(t *testing.T) {
	c, _ := config.Parse([]byte(`partitions: [{queues: [{name: a, submitacl: "*", resources: {max: {
  nvidia.com/gpu: 1, a.io/ruled: 1, a.io/backed: 1, a.io/flavored: 1, flavor.tidemark.dev/x: 1,
  deviceclass.resource.kubernetes.io/nic: 1, deviceclass.resource.kubernetes.io/nix: 1}}}]}]`),
		[]byte("devices: [{class: c, resource: a.io/ruled}]\nflavors: [{name: x, resource: a.io/flavored, nodeSelector: {a: b}}]"))
	var seen []string
	for _, class := range []*cluster.DeviceClass{{Name: "gpu.nvidia.com"}, {Name: "nic", Resource: "a.io/backed"}} {
		for _, amount := range ResourcesOf(class) {
			seen = append(seen, amount.Name)
		}
	}
	problems := unknownResources(c, seen, nil)
	require.Len(t, problems, 1)
	assert.Equal(t, "did you mean deviceclass.resource.kubernetes.io/nic?", problems[0].Fix)
}
