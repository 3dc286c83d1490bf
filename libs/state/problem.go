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

// The codes of the idle-culler's problems.
const (
	// ProblemCullerScope is a token that lacks a scope, which the message names.
	ProblemCullerScope = "culler-scope-missing"
	// ProblemCullerBlind is a hub, a metrics API or a set of servers that cannot be read.
	ProblemCullerBlind = "culler-cannot-see"
	// ProblemCullerSetting is a setting that has no effect.
	ProblemCullerSetting = "culler-setting-unused"
)
