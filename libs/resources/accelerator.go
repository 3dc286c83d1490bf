package resources

import (
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
)

// Nothing but its name says what an extended resource is. These patterns are matched against the name in lower case.
var (
	// acceleratorName matches a word for the kind of chip, in the domain or after it, and the domains that offer nothing else.
	acceleratorName = regexp.MustCompile(`gpu|fpga|(^|[^a-z])v?(tpu|npu|ipu|hpu|xpu|vpu|mlu|dcu|gcu|ppu|mig|neuron|neuroncore|neurondevice|` +
		`gaudi|ascend|directx|accelerator|qaic|spyre)s?([^a-z]|$)|^(habana\.ai|xilinx\.com|tenstorrent\.com|furiosa\.ai|rebellions\.ai)/`)
	// modelName matches a GPU that is offered under its model. These vendors' domains also name network cards.
	modelName = regexp.MustCompile(`^nvidia\.com/(.*[^a-z0-9])?(tesla|geforce|quadro|rtx|grid|(g[abhpv]|tu|ad|[abhltv])[1-9]|[kmp][1-9][0-9])|` +
		`^amd\.com/(mi[1-9]|[cdqst]px_nps|ama_|xilinx_)`)
	// accessoryName matches what comes with an accelerator without being one.
	accessoryName = regexp.MustCompile(`rdma|sriov|roce([^a-z]|$)|gpudirect|licen[cs]e|monitoring`)
)

// IsAccelerator reports whether a resource is a GPU or a chip that is used like one, or a slice or share of one.
//
// A name that does not say so is none. Network interfaces and the like are on every node of some clusters, so
// mistaking one would change how all notebooks are culled, while a missed accelerator still fits and counts toward quota.
func IsAccelerator(name string) bool {
	if !IsDevice(name) || IsFlavor(name) {
		return false
	}
	if is, known := verdicts.Load(name); known {
		return is == true
	}
	lower := strings.ToLower(strings.TrimPrefix(name, ClassPrefix))
	is := (acceleratorName.MatchString(lower) || modelName.MatchString(lower)) && !accessoryName.MatchString(lower)
	if verdictCount.Add(1) <= maxVerdicts {
		verdicts.Store(strings.Clone(name), is)
	}
	return is
}

// Placement asks about the same few names for every pod. Tenants can invent names, so only the first are remembered.
var (
	verdicts     sync.Map
	verdictCount atomic.Int64
)

const maxVerdicts = 4096

// Accelerators is the total of the accelerators, in thousandths. It stops at MaxRequest, to be summed like one.
func (l List) Accelerators() int64 { return l.total(IsAccelerator) }

// AcceleratorCount is the number of accelerators.
func (l List) AcceleratorCount() float64 { return float64(l.Accelerators()) / Thousandths }
