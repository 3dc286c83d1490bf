package workload

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

// recorded is what the events say of one pod.
type recorded struct {
	schemas.AskPlaced
	// idleSince is set for a notebook that was culled, or that a dry run warned of.
	placed, ended, idleSince time.Time
	notebook, culled         bool
}

// readEvents reads the output of `tidemark events -o json`, in any order and with repeats.
func readEvents(name string, text []byte, warn func(string)) (jobs []Job, err error) {
	var order []*recorded
	pods, number := map[string]*recorded{}, 0
	podOf := func(uid string) *recorded {
		if pods[uid] == nil {
			pods[uid] = &recorded{}
			order = append(order, pods[uid])
		}
		return pods[uid]
	}
	for line := range bytes.Lines(text) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if err := takeEvent(line, podOf); err != nil {
			return nil, fmt.Errorf("%s:%d: not a capacity event as `tidemark events -o json` prints it: %w", name, number, err)
		}
		if len(pods) > maxJobs {
			return nil, errTooMany
		}
	}
	warned := 0
	for _, pod := range order {
		if !pod.placed.IsZero() && pod.User != queues.Buffers {
			jobs = append(jobs, pod.job())
			if !pod.idleSince.IsZero() && !pod.culled {
				warned++
			}
		}
	}
	if warned > 0 {
		warn(fmt.Sprintf("%s: %d notebooks count as idle from a dry run's last warning on, though their owners may have come back", name, warned))
	}
	return jobs, nil
}

func takeEvent(line []byte, podOf func(uid string) *recorded) error {
	event, err := consumer.Parse(line)
	if err != nil {
		return err
	}
	if event.Time.IsZero() {
		return errors.New("it has no time")
	}
	switch data := event.Data.(type) {
	case schemas.AskPlaced:
		pod := podOf(data.Pod.UID)
		pod.AskPlaced, pod.placed = data, event.Time
	case schemas.AskEnded:
		podOf(data.Pod.UID).ended = event.Time
	case schemas.NotebookIdle:
		pod := podOf(data.Pod.UID)
		pod.notebook = true
		if data.DryRun && !pod.culled && data.IdleSince.After(pod.idleSince) {
			pod.idleSince = data.IdleSince
		}
	case schemas.NotebookCulled:
		pod := podOf(data.Pod.UID)
		pod.notebook, pod.culled, pod.idleSince = true, true, cmp.Or(data.IdleSince, event.Time)
	}
	return nil
}

func (r *recorded) job() Job {
	delete(r.Requests, resources.Pods)
	job := Job{
		Name: r.Pod.Name, Namespace: cmp.Or(r.Pod.Namespace, "default"), Queue: r.Queue, User: r.User, Priority: r.Priority,
		Requests: resources.FromMap(r.Requests), Arrives: r.placed.Add(-scale(time.Second, r.WaitedSeconds)).Truncate(time.Second),
		Notebook: r.notebook || strings.HasPrefix(r.Pod.Name, "jupyter-"), Runs: Forever,
	}
	if end := cmp.Or(r.idleSince, r.ended); !end.IsZero() {
		job.Runs = min(max(0, end.Sub(r.placed)), Forever)
	}
	switch {
	case r.idleSince.IsZero():
	case r.culled || r.ended.IsZero():
		job.Lingers = forgottenFor // nothing tells when its owner would have stopped it
	default:
		job.Lingers = min(max(0, r.ended.Sub(r.idleSince)), Forever)
	}
	return job
}
