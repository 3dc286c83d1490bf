package muster

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// maxPieces bounds the parts into which a sum of resources is cut.
const maxPieces = 1000

// Absence is members that a gang declares, and that have no node.
type Absence struct {
	Count       int
	Requests    resources.List
	Constraints *cluster.Constraints
	// Guessed is true if only their sum is declared. They are then taken to be like a member that exists.
	Guessed bool
}

// Absent returns what the declaration counts on beyond the placed members, of which there must be one.
func (r *Roll) Absent() (absent []Absence) {
	have := r.byRole()
	for _, role := range r.Spec.Roles {
		if lack := role.Size - have[role.Name]; lack > 0 && role.Requests != nil {
			absent = append(absent, Absence{Count: lack, Requests: role.Requests, Constraints: role.Constraints})
		}
	}
	if rest := r.undeclared(); len(absent) == 0 && len(rest) > 0 {
		absent = append(absent, piecesOf(rest, r.Placed[len(r.Placed)-1]))
	}
	return absent
}

// undeclared is the part of the declared sum that the placed members do not request. Operators count
// overhead and limits in their own ways, so a rest in which no further member would fit is none.
func (r *Roll) undeclared() resources.List {
	if len(r.Spec.Resources) == 0 || len(r.Completed) > 0 {
		return nil
	}
	var left resources.Tally
	left.Add(r.Spec.Resources)
	for _, pod := range r.Placed {
		left.Subtract(pod.Requests)
	}
	rest := left.View().Positive()
	fits := func(pod *cluster.Pod) bool {
		return !slices.ContainsFunc(r.Spec.Resources, func(a resources.Amount) bool {
			// Spark's operator declares less memory than its pods request.
			return a.Name != resources.Memory && pod.Requests.Get(a.Name) > rest.Get(a.Name)
		})
	}
	// The first member is a driver or a leader, which says little of the others.
	if len(r.Placed) > 1 && !slices.ContainsFunc(r.Placed[1:], fits) {
		return nil
	}
	return rest
}

// piecesOf cuts a sum into equal parts that are no larger than the model, with whole devices in each.
func piecesOf(sum resources.List, model *cluster.Pod) Absence {
	count := int64(1)
	for _, amount := range sum {
		if each := model.Requests.Get(amount.Name); each > 0 {
			count = max(count, (amount.Value+each-1)/each)
		}
	}
	for _, amount := range sum {
		if resources.IsDevice(amount.Name) {
			count = amount.RoundedUp()
		}
	}
	count = min(count, maxPieces)
	piece := slices.Clone(sum)
	for i := range piece {
		piece[i].Value /= count
	}
	return Absence{Count: int(count), Requests: piece.Positive().Plus(resources.List{{Name: resources.Pods, Value: 1}}), Guessed: true}
}
