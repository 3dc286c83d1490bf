package e2e

import (
	"fmt"

	"github.com/stretchr/testify/assert"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// The stories of this file are played by TestClaims, which has their quotas.

func aSharedClaimIsChargedOnce(n tenant) {
	n.equip("node", 2)
	n.Create(lab.Raw(lab.ResourceClaim(n.own("claim"), n.request(1))))
	first, second, next := n.pod("first").Claim(n.own("claim")), n.pod("second").Claim(n.own("claim")), n.claimant("next")
	n.run(first, second, n.pod("deviceless"))
	n.awaitFirst(next, lab.QuotaExceeded)

	n.Finish(first)
	n.run(n.pod("after-the-first"))
	n.AwaitHistory(next.Name, lab.QuotaExceeded)
	n.Finish(second)
	n.AwaitHistory(next.Name, lab.QuotaExceeded, lab.Bound)
}

// The A100s are claimed, and the T4 comes from a plugin.
func aPodGoesToTheModelThatHasQuota(n tenant) {
	n.Create(lab.Raw(n.slice("a100", 4)), n.node("a100").Label("model", "a100"), n.node("t4").Label("model", "t4").Offer(n.gpu(), "1"))
	n.run(n.claimant("named").Select("model", "a100"))
	n.awaitFirst(n.claimant("over").Select("model", "a100"), lab.QuotaExceeded)
	either := n.pod("either").Request(n.gpu(), "1")
	n.run(either)
	assert.Equal(n.t, n.own("t4"), n.nodeOf(either))
	assert.Equal(n.t, lab.QuotaExceeded, n.State(n.own("over")))
}

// Three sevenths and four times one fill a quota of one GPU.
func aPartitionIsChargedAsAFraction(n tenant) {
	slice := n.slice("node", 8)
	for _, device := range slice.Spec.Devices {
		device.Attributes["profile"] = resourcev1.DeviceAttribute{StringValue: new("1g.5gb")}
	}
	slice.Spec.Devices[0].Attributes["profile"] = resourcev1.DeviceAttribute{StringValue: new("3g.20gb")}
	n.Create(lab.Raw(slice), n.node("node"))
	for name, profile := range map[string]string{"small": "1g.5gb", "large": "3g.20gb"} {
		n.template(name, n.request(1, fmt.Sprintf("device.attributes[%q].profile == %q", n.driver, profile)))
	}
	pods := []*lab.PodBuilder{n.pod("large").ClaimFrom(n.own("large"))}
	for i := range 4 {
		pods = append(pods, n.pod(fmt.Sprint("small-", i)).ClaimFrom(n.own("small")))
	}
	n.run(pods...)
	eighth := n.pod("eighth").ClaimFrom(n.own("small"))
	n.awaitFirst(eighth, lab.QuotaExceeded)
	n.Finish(pods[1])
	n.AwaitSeated(eighth.Name)
}
