// Package doctor finds the mistakes that keep people waiting for nodes. It is a pure function of a snapshot.
package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// Options holds what the cluster cannot tell.
type Options struct {
	// These stand in for a setting that cannot be read. Where one is nil, the usual default is assumed.
	HubStartSeconds *int32
	HubSpawnLimit   *int32
	HubFailureLimit *int32
	PriorityCutoff  *int32
	// SlowBoot is the median from which a pool counts as slow. Zero means five minutes.
	SlowBoot time.Duration
	// IdleGPU is how long a pod may leave a GPU idle. Zero means DefaultIdleGPU.
	IdleGPU time.Duration
	// Ignore lists the codes whose findings become notes, and whose checks are not missed.
	Ignore []Code
}

// check runs only if all that it needs was read.
type check struct {
	codes []Code
	needs []snapshot.Part
	run   func(*exam)
}

// settingsInForce is missing where the configuration is unread, or invalid with no last good copy.
const settingsInForce snapshot.Part = "a valid configuration"

var (
	hubParts   = []snapshot.Part{snapshot.Pods, snapshot.Workloads}
	allPods    = []snapshot.Part{snapshot.Pods, snapshot.OtherNamespaces}
	queueParts = []snapshot.Part{snapshot.Namespaces, snapshot.Configuration, settingsInForce}
	poolParts  = []snapshot.Part{snapshot.Nodes, snapshot.Configuration, settingsInForce, snapshot.AutoscalerStatus, snapshot.PoolObjects}
)

func needs(groups []snapshot.Part, more ...snapshot.Part) []snapshot.Part {
	return slices.Concat(groups, more)
}

var checks = []check{
	{[]Code{UntestedKubernetes}, []snapshot.Part{snapshot.Version}, (*exam).checkVersion},
	{[]Code{InvalidConfig}, []snapshot.Part{snapshot.Configuration}, (*exam).checkConfig},
	{[]Code{UnknownResource}, needs(allPods, snapshot.Nodes, snapshot.PoolObjects, snapshot.Devices, snapshot.Configuration, settingsInForce), (*exam).checkResourceNames},
	{[]Code{UnknownQueue}, needs(queueParts, snapshot.QueueObjects), (*exam).checkQueueNames},
	{[]Code{RefusedQueue, DeletedQueue}, needs(queueParts, snapshot.QueueObjects), (*exam).checkQueueObjects},
	{[]Code{NamespaceQuota}, queueParts, (*exam).checkNamespaceQuotas},
	{[]Code{CullerScope, CullerBlind, CullerSetting}, []snapshot.Part{snapshot.Configuration, settingsInForce, snapshot.CullerReport}, (*exam).checkCuller},
	{[]Code{IdleGPU, GPUUseUnreadable, GPUUseMissing}, []snapshot.Part{snapshot.Configuration, settingsInForce, snapshot.GPUReport}, (*exam).checkGPUUse},
	{[]Code{LedgerAway, LedgerLost, SpendingUnstored}, nil, (*exam).checkLedger},
	{[]Code{UnreadableStatus}, []snapshot.Part{snapshot.AutoscalerStatus}, (*exam).checkStatus},
	{[]Code{UnreadablePool}, []snapshot.Part{snapshot.PoolObjects}, (*exam).checkPoolObjects},
	{[]Code{PriorityInverted, PriorityAbsent, PriorityStale, BelowCutoff}, needs(hubParts, snapshot.PriorityClasses), (*exam).checkPriorities},
	{[]Code{TooSmall}, hubParts, (*exam).checkPlaceholderSizes},
	{[]Code{WrongNodes}, needs(hubParts, snapshot.Nodes), (*exam).checkPlaceholderNodes},
	{[]Code{NotTolerated}, needs(allPods, snapshot.Workloads, snapshot.Nodes), (*exam).checkTaints},
	{[]Code{SharedPool}, needs(allPods, snapshot.Nodes), (*exam).checkSchedulers},
	{[]Code{PinnedPool}, needs(allPods, snapshot.Nodes, snapshot.Budgets), (*exam).checkPinnedPools},
	{[]Code{PausedPool}, []snapshot.Part{snapshot.AutoscalerStatus, snapshot.PoolObjects}, (*exam).checkPauses},
	{[]Code{ForcedDrain}, needs(allPods, snapshot.Nodes, snapshot.PoolObjects), (*exam).checkForcedDrains},
	{[]Code{LimitsDiffer}, poolParts, (*exam).checkLimits},
	{[]Code{SlowPool}, needs(allPods, snapshot.Nodes, snapshot.Configuration, settingsInForce, snapshot.BootTimes), (*exam).checkSlowPools},
	{[]Code{StalledGang}, allPods, (*exam).checkGangs},
	{[]Code{ClaimsUnanswered}, needs(allPods, poolParts...), (*exam).checkUnansweredClaims},
	{[]Code{UncountedDevices}, needs(queueParts, snapshot.Devices), (*exam).checkUncountedDevices},
	{[]Code{SharedDevices}, needs(allPods, snapshot.Nodes, snapshot.Devices), (*exam).checkDeviceSchedulers},
	{[]Code{StartTimeout}, needs(hubParts, snapshot.Nodes, snapshot.BootTimes), (*exam).checkStartTimeouts},
	{[]Code{SpawnLimit}, needs(hubParts, snapshot.Nodes, snapshot.Configuration, settingsInForce), (*exam).checkSpawnLimits},
	{[]Code{FailureLimit}, needs(hubParts, queueParts...), (*exam).checkFailureLimits},
	{[]Code{BufferBelowCutoff}, []snapshot.Part{snapshot.Configuration, settingsInForce, snapshot.PriorityClasses}, (*exam).checkBufferCutoff},
	{[]Code{BufferUnknownPool}, poolParts, (*exam).checkBufferPools},
	{[]Code{BufferTooSmall, BufferWrongNodes}, needs(allPods, snapshot.Nodes, snapshot.Namespaces, snapshot.Configuration, settingsInForce), (*exam).checkBufferUsers},
	{[]Code{OverQuota}, queueParts, (*exam).checkQuotas},
	{[]Code{OverPoolMaximum}, needs(poolParts, snapshot.DaemonSets), (*exam).checkPoolRoom},
	{[]Code{CalendarFeed, CalendarEvent}, []snapshot.Part{snapshot.Configuration, settingsInForce, snapshot.Feeds}, (*exam).checkCalendars},
}

// Codes returns every code, sorted.
func Codes() (codes []Code) {
	for _, c := range checks {
		codes = append(codes, c.codes...)
	}
	slices.Sort(codes)
	return codes
}

// exam is one run of the checks.
type exam struct {
	*snapshot.Snapshot
	options Options
	report  Report

	pools     []*pool
	poolOf    map[string]*pool
	hubs      []*hub
	problems  []state.Problem
	calendars timetable.Calendars
	// withoutNamespaces holds the problems that remain if no namespace is looked at.
	withoutNamespaces []state.Problem
}

// Examine runs every check that the snapshot allows.
func Examine(s *snapshot.Snapshot, options Options) Report {
	e := &exam{Snapshot: s, options: options, report: Report{FormatVersion: 1, Findings: []Finding{}, NotChecked: []Gap{}, Notes: []string{}}}
	e.findPools()
	e.findHubs()
	e.reviewConfig()
	e.noteSpentBudgets()
	unread := maps.Clone(s.Unread)
	if len(s.ConfigProblems.Errors()) > 0 && !s.LastGood {
		unread[settingsInForce] = "the ConfigMap is invalid, and no last good copy could be read"
	}
	if s.Reported == nil && culls(s) {
		unread[snapshot.CullerReport] = cmp.Or(unread[snapshot.CullerReport], "Tidemark was not asked")
	}
	if measuresGPUs(s) && s.IdleGPUs == nil && len(e.reported(GPUUseUnreadable)) == 0 {
		unread[snapshot.GPUReport] = cmp.Or(unread[snapshot.GPUReport], "Tidemark has taken none yet")
	}
	missed := map[snapshot.Part][]Code{}
	for _, c := range checks {
		wanted := slices.DeleteFunc(slices.Clone(c.codes), e.ignores)
		lacking := slices.DeleteFunc(slices.Clone(c.needs), func(part snapshot.Part) bool { return unread[part] == "" })
		for _, part := range lacking {
			if len(wanted) > 0 {
				missed[part] = append(missed[part], wanted...)
			}
		}
		if len(lacking) == 0 {
			c.run(e)
		}
	}
	for _, part := range slices.Sorted(maps.Keys(missed)) {
		e.report.NotChecked = append(e.report.NotChecked, Gap{string(part), unread[part], missed[part]})
	}
	return e.conclude()
}

// PartsToAsk returns the parts that the checks need and only the running Tidemark has. It is located if the user has said where it is.
func PartsToAsk(s *snapshot.Snapshot, located bool) (parts []snapshot.Part) {
	if culls(s) {
		parts = append(parts, snapshot.CullerReport)
	}
	if measuresGPUs(s) {
		parts = append(parts, snapshot.GPUReport)
	}
	if len(parts) > 0 || located || isInstalled(s) {
		parts = append(parts, snapshot.LedgerReport)
	}
	return parts
}

func culls(s *snapshot.Snapshot) bool {
	return len(s.Config.Settings.Culling.Hubs) > 0 || s.Config.Settings.Culling.Notebooks != nil
}

func (e *exam) conclude() Report {
	report := e.report
	slices.SortStableFunc(report.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Code, b.Code))
	})
	switch {
	case len(report.Findings) > 0:
		report.Status = Unhealthy
	case len(report.NotChecked) > 0:
		report.Status = Incomplete
	default:
		report.Status = Healthy
	}
	return report
}

func (e *exam) ignores(code Code) bool { return slices.Contains(e.options.Ignore, code) }

func (e *exam) find(finding Finding) {
	if e.ignores(finding.Code) {
		e.note("Ignored: %s on %s.", finding.Code, finding.Subject)
	} else {
		e.report.Findings = append(e.report.Findings, finding)
	}
}

func (e *exam) note(format string, arguments ...any) {
	if note := fmt.Sprintf(format, arguments...); !slices.Contains(e.report.Notes, note) {
		e.report.Notes = append(e.report.Notes, note)
	}
}
