package state

import "time"

const (
	// PromptTimeout bounds the first try of a bind, at the client and at the server.
	PromptTimeout = 5 * time.Second
	// PatientTimeout bounds any other write. It outlasts the API server's wait for admission webhooks.
	PatientTimeout = 35 * time.Second
)

// Result is what a shell can tell its core about a write to Kubernetes.
type Result int

// The results.
const (
	// Done means that the write took effect.
	Done Result = iota
	// Unknown means that the write, or an earlier one like it, may have taken effect.
	Unknown
	// Postponed means that the write had no effect and may simply be repeated.
	Postponed
	// Refused means that the write had no effect and that repeating it at once is pointless.
	Refused
)

// String is the result as a metric's label.
func (r Result) String() string { return [...]string{"done", "unknown", "postponed", "refused"}[r] }
