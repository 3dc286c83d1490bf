package state

// Problem is something that only an operator can put right. `tidemark status` and `doctor` show it.
type Problem struct {
	// Code names the kind, as doctor's findings do.
	Code string `json:"code"`
	// Message gives the place and the cause, and Fix what to do. Neither holds a token.
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Failing is true if Tidemark cannot do what it was told to. It makes `tidemark status` fail.
	Failing bool `json:"failing,omitempty"`
}

// String reads like "cause; fix".
func (p Problem) String() string {
	if p.Fix == "" {
		return p.Message
	}
	return p.Message + "; " + p.Fix
}

// Problems is what the watcher finds wrong with the configuration or the devices. There is no record while nothing is.
type Problems struct {
	Items []Problem `json:"items"`
}

// The codes of the configuration's problems.
const (
	// ProblemConfigRefused is a ConfigMap that is invalid, or lacks a file that is in force.
	ProblemConfigRefused = "config-invalid"
	// ProblemUnknownResource is a resource that the configuration names and no node, pool or pod has.
	ProblemUnknownResource = "config-unknown-resource"
	// ProblemUnknownQueue is a queue that tidemark.yaml names and no pod can be in.
	ProblemUnknownQueue = "config-unknown-queue"
	// ProblemNamespaceQuota is a namespace's annotation that cannot be read.
	ProblemNamespaceQuota = "namespace-quota-invalid"
)

// ProblemDevicesUnreadable is a part of resource.k8s.io that the watcher may not read, or an object of it that is too large.
const ProblemDevicesUnreadable = "devices-unreadable"

// The codes of the idle-culler's problems.
const (
	// ProblemCullerScope is a token that lacks a scope, which the message names.
	ProblemCullerScope = "culler-scope-missing"
	// ProblemCullerBlind is a hub, a metrics API or a set of servers that cannot be read.
	ProblemCullerBlind = "culler-cannot-see"
	// ProblemCullerSetting is a setting that has no effect.
	ProblemCullerSetting = "culler-setting-unused"
	// ProblemCullerForgotten is a user's pod whose hub lists no such server.
	ProblemCullerForgotten = "culler-pod-forgotten"
)

// The codes of the headroom-accountant's problems.
const (
	// ProblemLedgerAway is a ledger that cannot be read or written.
	ProblemLedgerAway = "ledger-unavailable"
	// ProblemLedgerLost is a ledger that was found empty, and has been begun again.
	ProblemLedgerLost = "ledger-lost"
	// ProblemSpendingUnstored is a budget that is spent and not enforced, since its figures cannot be written.
	ProblemSpendingUnstored = "budget-not-enforced"
	// ProblemGPUUseUnreadable is a Prometheus that cannot be asked how busy GPUs are.
	ProblemGPUUseUnreadable = "gpu-use-unreadable"
	// ProblemGPUUseMissing is pods that hold GPUs, of which Prometheus has no series.
	ProblemGPUUseMissing = "gpu-use-missing"
)
