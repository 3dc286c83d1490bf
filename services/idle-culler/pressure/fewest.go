package pressure

import (
	"slices"
	"strconv"

	"github.com/tidemark-dev/tidemark/libs/quota"
)

// need is an amount that an ask lacks. gives is the most that stopping a server could free of it.
type need struct {
	lack  int64
	gives func(*server) int64
}

func (r *round) quotaNeed(meter *quota.Meter, lack int64) need {
	return need{lack, func(s *server) int64 {
		switch {
		case s.book == nil || !slices.Contains(s.book.Meters, meter):
			return 0
		case meter.Resource == quota.Applications:
			return 1
		default:
			return s.pod.Charges().Get(meter.Resource) + r.mayInherit(s.tracked, meter.Resource)
		}
	}}
}

func roomNeed(node, resource string, lack int64) need {
	return need{lack, func(s *server) int64 {
		if s.pod.Node != node {
			return 0
		}
		return s.pod.Requests.Get(resource)
	}}
}

// likeness is equal for servers that free the same amounts.
func likeness(s *server, needs []need) string {
	var key []byte
	for _, n := range needs {
		key = append(strconv.AppendInt(key, min(n.gives(s), n.lack), 36), ' ')
	}
	return string(key)
}

// fewest returns the smallest set of at most limit servers that works, and of those the one whose
// servers have been idle longest. The needs only rule sets out; works has the last word, as it
// also knows of ports, volumes and affinity. Once the round's steps are spent, the set is merely
// one from which no server can be left out.
func (r *round) fewest(from []*server, needs []need, limit int, works func([]*server) bool) []*server {
	s := search{round: r, from: from, works: works}
	least := 1
	for _, n := range needs {
		gives, most := make([]int64, len(from)), make([]int64, len(from)+1)
		for i, candidate := range slices.Backward(from) {
			gives[i] = min(n.gives(candidate), n.lack)
			most[i] = max(most[i+1], gives[i])
		}
		count, left := 0, n.lack
		for _, amount := range slices.Backward(slices.Sorted(slices.Values(gives))) {
			if left > 0 {
				count, left = count+1, left-amount
			}
		}
		if left > 0 {
			return nil
		}
		least = max(least, count)
		s.gives, s.most, s.lacks = append(s.gives, gives), append(s.most, most), append(s.lacks, n.lack)
	}
	for size := least; size <= min(limit, len(from)); size++ {
		// Before larger sets are tried one by one, it must be possible at all.
		if size == max(least, 2) && !works(from) {
			return nil
		}
		if s.extend(0, size) {
			return s.picked
		}
		if r.steps >= maxSteps {
			return irreducible(from, limit, works)
		}
	}
	return nil
}

// search goes through the sets of one size, longest idle first.
type search struct {
	*round
	from  []*server
	works func([]*server) bool
	// By need: what each server gives, the most that any from there on gives, and what is still lacking.
	gives, most [][]int64
	lacks       []int64
	picked      []*server
}

// A trial on the cluster costs about as much as this many steps, for each server.
const stepsPerTrial = 32

// extend adds exactly count servers, from start on, and reports whether the set then works.
func (s *search) extend(start, count int) bool {
	if count == 0 {
		if slices.ContainsFunc(s.lacks, func(lack int64) bool { return lack > 0 }) {
			return false
		}
		s.steps += stepsPerTrial * len(s.picked)
		return s.works(s.picked)
	}
	for i := start; i+count <= len(s.from) && s.steps < maxSteps; i++ {
		s.steps++
		for n, lack := range s.lacks {
			if lack > 0 && s.most[n][i] <= (lack-1)/int64(count) {
				return false
			}
		}
		s.picked = append(s.picked, s.from[i])
		s.count(i, -1)
		if s.extend(i+1, count-1) {
			return true
		}
		s.count(i, 1)
		s.picked = s.picked[:len(s.picked)-1]
	}
	return false
}

func (s *search) count(i int, sign int64) {
	for n := range s.lacks {
		s.lacks[n] += sign * s.gives[n][i]
	}
}

// irreducible takes the longest idle until that works, and then spares whom it can.
func irreducible(from []*server, limit int, works func([]*server) bool) []*server {
	size := 1
	for ; !works(from[:min(size, len(from))]); size *= 2 {
		if size >= len(from) {
			return nil
		}
	}
	set := slices.Clone(from[:min(size, len(from))])
	for i := len(set) - 1; i >= 0; i-- {
		if rest := slices.Delete(slices.Clone(set), i, i+1); works(rest) {
			set = rest
		}
	}
	if len(set) == 0 || len(set) > limit {
		return nil
	}
	return set
}
