package state

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// LedgerStatus says how the keeping of usage goes. It is republished only when it changes.
type LedgerStatus struct {
	// Since is when the ledger began, as last seen. By it a successor can tell that the ledger was lost.
	Since    time.Time `json:"since,omitzero"`
	Problems []Problem `json:"problems,omitempty"`
}

// RecentUsePages is the number of records over which recent use is spread. Each is keyed by its number.
const RecentUsePages = 16

// RecentUse is a page of what was used lately. There is none unless fairShare.halfLife is set.
type RecentUse struct {
	Items []UserUse `json:"items"`
}

// UserUse is what a user used in a leaf queue: the mean over all past time, weighed by half for each half-life of age.
// A user who has held 4 GPUs for many half-lives has 4, and one half-life after they ended, 2. User may be empty.
type UserUse struct {
	Queue string         `json:"queue"`
	User  string         `json:"user,omitempty"`
	Mean  resources.List `json:"mean"`
}
