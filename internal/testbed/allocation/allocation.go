// Package allocation measures what a call costs in memory. Unlike its time, that does not depend on the machine's load.
package allocation

import "runtime/metrics"

// MiB is for writing caps.
const MiB = 1 << 20

// Of returns the bytes allocated while a function runs, freed or not. It counts the whole process, so the test must not be parallel.
func Of(run func()) int {
	before := total()
	run()
	return int(total() - before)
}

func total() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
