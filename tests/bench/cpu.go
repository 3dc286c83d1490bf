package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// noteCPU notes what each of Tidemark's processes uses during a window, and nothing where there is no /proc.
func (r *run) noteCPU(ctx context.Context, phase string, window time.Duration) error {
	before := make([]time.Duration, len(r.services))
	for i, service := range r.services {
		before[i], _ = cpuTime(service.Process)
	}
	if err := pause(ctx, window); err != nil {
		return err
	}
	for i, service := range r.services {
		if after, known := cpuTime(service.Process); known {
			r.note(fmt.Sprintf("%s: CPU of %s, %% of a core", phase, service.Name), 100*(after-before[i]).Seconds()/window.Seconds())
		}
	}
	return nil
}

// cpuTime does not ask the process for its metrics, since serving them would count.
func cpuTime(process *lab.Process) (used time.Duration, known bool) {
	const tick, userField, systemField = 10 * time.Millisecond, 11, 12
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.PID()))
	_, afterName, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(afterName)
	if len(fields) <= systemField {
		return 0, false
	}
	var user, system int64
	_, err := fmt.Sscan(fields[userField]+" "+fields[systemField], &user, &system)
	return time.Duration(user+system) * tick, err == nil
}
