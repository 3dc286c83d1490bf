package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// maxNamedDevices is as many as a node usually has.
const maxNamedDevices = 8

// ClaimFacts is all that is kept of a resource claim.
type ClaimFacts struct {
	state            api.ClaimState
	classes, devices []string
	// remark is a sentence, or empty.
	remark string
}

// FactsOfClaim returns nil for nil.
func FactsOfClaim(claim *cluster.ResourceClaim) *ClaimFacts {
	if claim == nil {
		return nil
	}
	f := &ClaimFacts{state: api.ClaimWaiting}
	for _, request := range claim.Spec.Requests {
		if request.Exactly != nil {
			f.classes = append(f.classes, request.Exactly.DeviceClassName)
		}
		for _, alternative := range request.FirstAvailable {
			f.classes = append(f.classes, alternative.DeviceClassName)
		}
	}
	f.classes = slices.Compact(slices.Sorted(slices.Values(f.classes)))
	if claim.Allocation != nil {
		f.state = api.ClaimAllocated
		for _, result := range claim.Allocation.Devices.Results {
			f.devices = append(f.devices, result.Driver+"/"+result.Pool+"/"+result.Device)
		}
	}
	switch {
	case claim.Deleting:
		f.state = api.ClaimDeleting
	case claim.Failure != "":
		f.remark = "Its driver reports " + claim.Failure + "."
	case claim.Unready:
		f.remark = "Its driver has not made them ready yet."
	}
	return f
}

// Claims describes those of a pod, whose devices may be nil. Find returns nil for a claim that does not exist.
func Claims(devices *cluster.PodDevices, find func(name string) (*ClaimFacts, error)) (claims []api.Claim) {
	if devices == nil {
		return nil
	}
	uses := devices.Claims
	if devices.Extended != "" {
		uses = append(slices.Clip(uses), cluster.ResourceClaimUse{Name: devices.Extended})
	}
	for _, use := range uses {
		claim := api.Claim{Name: use.Name, Template: use.Template}
		if use.Name == "" {
			claim.State, claim.Summary = api.ClaimNotCreated, "No claim has been made yet from the template "+use.Template+"."
		} else if f, err := find(use.Name); err != nil {
			claim.State, claim.Summary = api.ClaimUnknown, fmt.Sprintf("%s could not be read: %v.", use.Name, err)
		} else if f == nil {
			claim.State, claim.Summary = api.ClaimMissing, use.Name+" does not exist."
		} else {
			claim = f.Describe(use.Name)
			claim.Template = use.Template
		}
		claims = append(claims, claim)
	}
	return claims
}

// Describe tells of the claim under a name.
func (f *ClaimFacts) Describe(name string) api.Claim {
	return api.Claim{Name: name, State: f.state, Classes: f.classes, Devices: f.devices, Summary: strings.TrimSpace(name + " " + f.predicate() + ". " + f.remark)}
}

// Settled reports whether the claim has its devices, and they are ready.
func (f *ClaimFacts) Settled() bool { return f.state == api.ClaimAllocated && f.remark == "" }

func (f *ClaimFacts) predicate() string {
	switch {
	case f.state == api.ClaimDeleting:
		return "is being deleted"
	case len(f.devices) > maxNamedDevices:
		return fmt.Sprintf("is allocated %s and %d more", strings.Join(f.devices[:maxNamedDevices], ", "), len(f.devices)-maxNamedDevices)
	case f.state == api.ClaimAllocated:
		return strings.TrimSpace("is allocated " + strings.Join(f.devices, ", "))
	case len(f.classes) == 0:
		return "is not allocated yet"
	default:
		return "waits for devices of the class " + strings.Join(f.classes, ", ")
	}
}
