package doctor

import "github.com/tidemark-dev/tidemark/libs/state"

// Code names a kind of finding. Scripts may rely on it.
type Code string

// The codes.
const (
	PriorityInverted Code = "placeholder-priority-inverted"
	PriorityAbsent   Code = "placeholder-priority-absent"
	PriorityStale    Code = "placeholder-priority-stale"
	BelowCutoff      Code = "placeholder-below-cutoff"
	TooSmall         Code = "placeholder-too-small"
	WrongNodes       Code = "placeholder-wrong-nodes"

	BufferTooSmall    Code = "buffer-too-small"
	BufferWrongNodes  Code = "buffer-wrong-nodes"
	BufferBelowCutoff Code = "buffer-below-cutoff"
	BufferUnknownPool Code = "buffer-unknown-pool"
	OverQuota         Code = "schedule-over-quota"
	OverPoolMaximum   Code = "schedule-over-pool-maximum"

	NotTolerated Code = "pool-not-tolerated"
	SharedPool   Code = "pool-shared-by-schedulers"
	PinnedPool   Code = "pool-pinned-by-strangers"
	SlowPool     Code = "pool-slow"
	LimitsDiffer Code = "pool-limits-differ"
	PausedPool   Code = "pool-paused"
	ForcedDrain  Code = "pool-overrides-protection"

	StalledGang Code = "gang-stalled"

	ClaimsUnanswered Code = "devices-no-node-comes"
	UncountedDevices Code = "devices-outside-quota"
	SharedDevices    Code = "devices-shared-by-schedulers"

	StartTimeout Code = "hub-start-timeout"
	SpawnLimit   Code = "hub-spawn-limit"
	FailureLimit Code = "hub-failure-limit"

	InvalidConfig   Code = state.ProblemConfigRefused
	UnknownResource Code = state.ProblemUnknownResource
	UnknownQueue    Code = state.ProblemUnknownQueue
	RefusedQueue    Code = state.ProblemQueueRefused
	DeletedQueue    Code = state.ProblemQueueDeleted
	NamespaceQuota  Code = state.ProblemNamespaceQuota

	CullerScope   Code = state.ProblemCullerScope
	CullerBlind   Code = state.ProblemCullerBlind
	CullerSetting Code = state.ProblemCullerSetting

	IdleGPU          Code = "gpu-idle"
	GPUUseUnreadable Code = state.ProblemGPUUseUnreadable
	GPUUseMissing    Code = state.ProblemGPUUseMissing

	LedgerAway       Code = state.ProblemLedgerAway
	LedgerLost       Code = state.ProblemLedgerLost
	SpendingUnstored Code = state.ProblemSpendingUnstored

	CalendarFeed  Code = state.ProblemCalendarFeed
	CalendarEvent Code = state.ProblemCalendarEvent

	UnreadableStatus Code = "autoscaler-status-unreadable"
	UnreadablePool   Code = "pool-object-unreadable"

	UntestedKubernetes Code = "kubernetes-untested"
)

// Severity says how much a finding matters.
type Severity string

// An error defeats something that was set up. A warning costs time or money, or rests on an assumption.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Status sums up a report.
type Status string

// A report is healthy only if every check ran.
const (
	Healthy    Status = "healthy"
	Unhealthy  Status = "findings"
	Incomplete Status = "incomplete"
)

// Report is the outcome of all checks. Its lists are never nil.
type Report struct {
	FormatVersion int    `json:"formatVersion"`
	Status        Status `json:"status"`
	// Findings has the errors first.
	Findings   []Finding `json:"findings"`
	NotChecked []Gap     `json:"notChecked"`
	// Notes say what was assumed, and where the cluster held nothing to compare.
	Notes []string `json:"notes"`
}

// Finding is one mistake.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	// Subject reads like "hub jhub" or "pool gpu".
	Subject  string   `json:"subject"`
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence"`
	Fix      []Step   `json:"fix"`
}

// Step is one step of a fix, or one option where its text starts with "Or".
type Step struct {
	Text string `json:"text"`
	// Lines are to be copied, and Kind says where to.
	Kind  StepKind `json:"kind,omitempty"`
	Lines []string `json:"lines,omitempty"`
}

// StepKind says what a step's lines are.
type StepKind string

// The kinds.
const (
	Command     StepKind = "command"
	ChartValues StepKind = "chart-values"
	Settings    StepKind = "tidemark.yaml"
	// Fragment is lines of YAML for the place that the step's text names.
	Fragment StepKind = "fragment"
)

// Gap is something that could not be read, and the checks that did not run for it.
type Gap struct {
	What   string `json:"what"`
	Reason string `json:"reason"`
	Codes  []Code `json:"codes"`
}
