package server

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// gangFilters says whether a gang matches one value of a parameter of /gangs.
var gangFilters = map[string]func(*state.Gang, string) bool{
	"namespace": func(g *state.Gang, value string) bool { return g.Namespace == value },
	"name":      func(g *state.Gang, value string) bool { return g.Name == value },
	"user":      func(g *state.Gang, value string) bool { return g.Account.User == value },
	"queue":     func(g *state.Gang, value string) bool { return queuepath.IsUnder(g.Account.Queue, value) },
	"phase":     func(g *state.Gang, value string) bool { return string(g.Phase) == value },
}

func (s *API) listGangs(request *http.Request) (any, error) {
	query, queryErr := parameters(request, "namespace", "name", "queue", "user", "phase", "limit", "offset")
	wanted, pageErr := pageOf(query, defaultLimit)
	if err := cmp.Or(queryErr, pageErr); err != nil {
		return nil, err
	}
	var gangs []*state.Gang
	now := time.Now()
	view := s.mirror.read(now, func(r *records) { gangs = slices.Collect(maps.Values(r.gangs)) })
	gangs = matching(gangs, gangFilters, query)
	slices.SortFunc(gangs, byNeedOfAttention)
	listed := paged(view, gangs, wanted)
	list := api.List[*api.Gang]{View: view, Items: []*api.Gang{}, Total: listed.Total, Next: listed.Next}
	s.mirror.read(now, func(r *records) {
		for _, gang := range listed.Items {
			described := r.describeGang(gang)
			if speaker := r.signals[described.Pod.UID]; speaker != nil && gang.Message == "" {
				described.Why = r.gistOf(speaker, now)
			}
			list.Items = append(list.Items, described)
		}
	})
	return list, nil
}

func byNeedOfAttention(a, b *state.Gang) int {
	switch aRuns, bRuns := a.Phase == schemas.GangRunning, b.Phase == schemas.GangRunning; {
	case aRuns && !bRuns:
		return 1
	case bRuns && !aRuns:
		return -1
	}
	if order := a.Since.Compare(b.Since); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Form, b.Form))
}

// describeGang returns nil for nil.
func (r *records) describeGang(gang *state.Gang) *api.Gang {
	if gang == nil {
		return nil
	}
	members := r.members.byGang[gang.Key()]
	g := &api.Gang{
		Namespace: gang.Namespace, Name: gang.Name, Form: string(gang.Form), Phase: gang.Phase, Since: gang.Since,
		Queue: gang.Account.Queue, User: gang.Account.User, Size: gang.Size, Members: len(members), Message: gang.Message,
		Kept: gang.Kept, Domain: gang.Domain, StopsAt: gang.StopsAt, AsksAt: gang.AsksAt,
		TraceID: r.members.lineages.OfGang(telemetry.Gang{Namespace: gang.Namespace, Name: gang.Name}).TraceID(""),
	}
	for _, count := range gang.Completed {
		g.Succeeded += count
	}
	var speaker *state.Signal
	for uid, m := range members {
		switch {
		case m.bound:
			g.Running++
		case m.gated:
			g.Gated++
		default:
			g.Waiting++
			if signal := r.signals[uid]; signal != nil && (speaker == nil || r.speaksBefore(signal, speaker)) {
				speaker = signal
			}
		}
	}
	if speaker != nil {
		g.Pod, g.Reason, g.Message = speaker.Ask.Pod, speaker.Reason, cmp.Or(g.Message, speaker.Message)
		g.Needs = r.needsOf(speaker)
		if limit := r.statusOf(r.denial(speaker).Limit); limit != nil && len(g.Needs) > 0 {
			g.Limit, g.Lacks = limit.Limit, lacking(g.Needs, limit)
		}
	}
	return g
}

// speaksBefore prefers the members that are tried together to those beyond the minimum, and then the older.
func (r *records) speaksBefore(a, b *state.Signal) bool {
	if tried := r.together[a.Ask.Pod.UID] != nil; tried != (r.together[b.Ask.Pod.UID] != nil) {
		return tried
	}
	return byAge(a, b) < 0
}

// leadOf returns the pod that the services decide on in this one's place, which may be itself.
func (r *records) leadOf(signal *state.Signal) *state.Signal {
	if ask := r.together[signal.Ask.Pod.UID]; ask != nil && r.signals[ask.Lead] != nil {
		return r.signals[ask.Lead]
	}
	return signal
}

// needsOf returns what the pod and those that are tried with it request, or nil for one that is tried alone.
func (r *records) needsOf(signal *state.Signal) resources.List {
	if ask := r.together[signal.Ask.Pod.UID]; ask != nil && r.together[ask.Lead] != nil {
		return r.together[ask.Lead].Requests
	}
	return nil
}

func lacking(needs resources.List, limit *state.LimitStatus) (lacks resources.List) {
	for _, most := range limit.Max {
		wanted, left := needs.Get(most.Name), most.Value-limit.Used.Get(most.Name)-limit.Granted.Get(most.Name)
		if wanted > 0 && wanted > left {
			lacks = append(lacks, resources.Amount{Name: most.Name, Value: wanted - left})
		}
	}
	return lacks
}
