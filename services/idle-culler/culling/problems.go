package culling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Scopes of a hub's token.
const (
	// ScopeAccess and ScopeTokens are both needed to ask a server, which is shown a token made for it.
	ScopeAccess = "access:servers"
	ScopeTokens = "tokens"
	scopeGroups = "read:users:groups"
)

// Scopes lists each that some policy needs.
var Scopes = []string{"list:users", "read:servers", "delete:servers", ScopeAccess, ScopeTokens, scopeGroups, "read:users", "delete:users"}

// blindSpots gathers what a review finds that the culler cannot see.
type blindSpots struct {
	scopes []string
	// overdue counts the servers that some other doubt keeps past their timeout, and doubt is that of one.
	overdue int
	doubt   string
	// unmeasured counts the servers whose GPUs have had no samples for their gpuTimeout, and pod is that of one.
	unmeasured int
	pod        *cluster.Pod
	forgotten  []*cluster.Pod
}

func (s *Source) noteBlindSpot(spots *blindSpots, m *memory, v verdict, now time.Time) {
	if !m.gpuUnseen.IsZero() && !m.rule.exempt && m.Pod != nil && now.Sub(m.gpuUnseen) >= m.rule.gpuTimeout {
		spots.unmeasured, spots.pod = spots.unmeasured+1, cmp.Or(spots.pod, m.Pod)
	}
	switch {
	case v.status == state.ServerExempt || s.catchingUp(now):
	case m.rule.needsGroups:
		spots.scopes = append(spots.scopes, scopeGroups)
	case s.lacksScopes(m):
		spots.scopes = append(spots.scopes, m.Lacks...)
	case v.status == state.ServerUnknown && v.why != s.cpuFailure && now.Sub(s.lastUsed(m)) >= m.rule.timeout:
		spots.overdue, spots.doubt = spots.overdue+1, cmp.Or(spots.doubt, v.why)
	}
}

// missingScopes returns those that the policy needs, and that the token lacks for everyone or for a server.
func (s *Source) missingScopes(spots *blindSpots) []string {
	overrides := s.policy.Overrides
	asks := s.byKernels() || s.removal.wanted() || s.policy.KeepBusy == nil || *s.policy.KeepBusy > 0
	namesGroups := len(s.policy.Exempt.Groups) > 0 || slices.ContainsFunc(overrides, func(o config.CullOverride) bool { return o.Group != "" })
	removesUsers := s.removal.wanted() && s.removal.Users
	optional := map[string]bool{
		ScopeAccess: asks, ScopeTokens: asks, scopeGroups: namesGroups && s.removal.wanted(), "read:users": removesUsers, "delete:users": removesUsers,
	}
	return slices.DeleteFunc(slices.Clone(Scopes), func(scope string) bool {
		needed, isOptional := optional[scope]
		return !slices.Contains(spots.scopes, scope) && (isOptional && !needed || !slices.Contains(s.lacking, scope))
	})
}

func (s *Source) problems(spots *blindSpots, missing []string) (problems []state.Problem) {
	add := func(code, message, fix string) {
		problems = append(problems, state.Problem{
			Code: code, Message: "culling " + s.name + ": " + message, Fix: fix, Failing: code == state.ProblemCullerScope || code == state.ProblemCullerBlind,
		})
	}
	if len(missing) > 0 {
		message, fix := "the token lacks "+scopesInWords(missing), "add what is missing to its role at the hub"
		if slices.Contains(missing, ScopeAccess) || slices.Contains(missing, ScopeTokens) {
			message += ", so it cannot see whether a kernel is busy"
			fix += ", or set keepBusy to 0s (--keep-busy=0) to stop servers unseen"
		}
		add(state.ProblemCullerScope, message, fix)
	}
	if s.failure != "" {
		add(state.ProblemCullerBlind, "the servers cannot be listed, so none is stopped: "+s.failure, "check the hub's url, its token and its network policy")
	}
	if s.cpuFailure != "" {
		add(state.ProblemCullerBlind, s.cpuFailure+", so idle servers are kept", "repair the metrics API, or set busyCpu to 0")
	}
	if spots.overdue > 0 {
		add(state.ProblemCullerBlind, fmt.Sprintf("servers that cannot be seen are kept past their timeout: %d; for one, %s", spots.overdue, spots.doubt),
			"remove the cause, exempt them, or set keepBusy to limit how long they are kept")
	}
	if s.gpuFailure != "" {
		add(state.ProblemCullerBlind, s.gpuFailure+", so gpuTimeout stops nothing", "")
	} else if spots.unmeasured > 0 {
		add(state.ProblemCullerBlind, fmt.Sprintf("servers whose GPUs have no samples in Prometheus are kept: %d; one is the pod %s/%s",
			spots.unmeasured, spots.pod.Namespace, spots.pod.Name), "check the exporter on its node, and gpuUse.series")
	}
	if len(spots.forgotten) > 0 {
		message, fix := describeForgotten(spots.forgotten)
		add(state.ProblemCullerForgotten, message, fix)
	}
	if s.noMetrics && s.policy.WantsCPU() {
		add(state.ProblemCullerSetting, "there is no metrics API for busyCpu, so a server with an open terminal is kept", "install metrics-server")
	}
	if (s.removal.Users || s.removal.NamedServers) && !s.removal.wanted() {
		add(state.ProblemCullerSetting, "removeUsers and removeNamedServers remove nothing without removeAfter",
			"set removeAfter to how long storage outlives its last use, such as 2160h for 90 days")
	}
	return problems
}

func scopesInWords(scopes []string) string {
	if len(scopes) == 1 {
		return "the scope " + scopes[0]
	}
	return "the scopes " + strings.Join(scopes, ", ")
}
