package state

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

// LedgerStatus says how the keeping of usage goes. It is republished only when it changes.
type LedgerStatus struct {
	// Since is when the ledger began, as last seen. By it a successor can tell that the ledger was lost.
	Since    time.Time `json:"since,omitzero"`
	Problems []Problem `json:"problems,omitempty"`
	// IdleGPUs is nil unless the last sample of GPU use succeeded.
	IdleGPUs *IdleGPUs `json:"idleGpus,omitempty"`
}

// IdleGPUs is what the last sample of GPU use found. A slice that is charged as a fraction counts as that fraction.
type IdleGPUs struct {
	// Held, Measured and Idle count the GPUs of pods. Each is a part of the one before.
	Held     float64 `json:"held"`
	Measured float64 `json:"measured"`
	Idle     float64 `json:"idle"`
	// Pods has the most idle GPU-seconds first. Total counts those that did not fit too.
	Pods  []IdleGPUPod `json:"pods"`
	Total int          `json:"total"`
}

// IdleGPUPod is a pod, of any scheduler, that holds an idle GPU.
type IdleGPUPod struct {
	schemas.Pod
	Queue string `json:"queue,omitempty"`
	User  string `json:"user,omitempty"`
	// GPUs is how many it holds, and Idle how many of them are.
	GPUs float64 `json:"gpus"`
	Idle float64 `json:"idle"`
	// Seconds is the time for which it was measured to have an idle GPU, since it last had none. GPUSeconds counts that for each such GPU.
	Seconds    float64 `json:"seconds"`
	GPUSeconds float64 `json:"gpuSeconds"`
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
