package schemas

// NameUsageSampled is the event that carries UsageSampled.
const NameUsageSampled Name = "usage.sampled"

// UsageSampled says how many people the cluster serves, and with how many cores. It comes once a
// minute, and sooner on a change, but at most once in five seconds.
type UsageSampled struct {
	// ActiveUsers counts the distinct users who have a pod of Tidemark's on a node. Placeholders do not count.
	ActiveUsers int `json:"activeUsers"`
	// Cores is the allocatable CPU of the nodes that are not stopped, by the label
	// node.kubernetes.io/instance-type, else by pool, else as "other".
	// Beyond the 32 largest, types are also counted as "other".
	Cores map[string]float64 `json:"cores"`
}

// EventName implements Data.
func (UsageSampled) EventName() Name { return NameUsageSampled }
