package workload

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/schemas"
)

// recorded is what the events say of one pod.
type recorded struct {
	schemas.AskPlaced
	// idleSince is set for a notebook that was culled, or that a dry run warned of.
	placed, ended, idleSince time.Time
	notebook, culled         bool
	// run tells apart the starts of gangs that have one name.
	run int
}

// readEvents reads the output of `tidemark events -o json`, in any order and with repeats.
func readEvents(file File, warn func(string)) (jobs []Job, err error) {
	if err := countEvents(file); err != nil {
		return nil, err
	}
	var order []*recorded
	pods := map[string]*recorded{}
	podOf := func(uid string) *recorded {
		if pods[uid] == nil {
			pods[uid] = &recorded{}
			order = append(order, pods[uid])
		}
		return pods[uid]
	}
	text := file.lines(maxEventBytes)
	err = text.each(func(line []byte) error {
		if err := takeEvent(line, podOf); err != nil {
			return fmt.Errorf("%s:%d: not a capacity event as `tidemark events -o json` prints it: %.300s", file.Name, text.number, wording.Escape(err.Error()))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	numberRuns(order)
	warned := 0
	for _, pod := range order {
		if !pod.placed.IsZero() && !pod.keepsSeat() {
			jobs = append(jobs, pod.job())
			if !pod.idleSince.IsZero() && !pod.culled {
				warned++
			}
		}
	}
	if warned > 0 {
		warn(fmt.Sprintf("%s: %d notebooks count as idle from a dry run's last warning on, though their owners may have come back", file.Name, warned))
	}
	return jobs, nil
}

// hubPlaceholder matches the names that Zero to JupyterHub gives its placeholders.
var hubPlaceholder = regexp.MustCompile(`(^|-)user-placeholder-\d+$`)

// keepsSeat tells a placeholder, which is no work and has no end. Older recordings lack the field that says so.
func (r *recorded) keepsSeat() bool {
	return r.Placeholder || r.User == queues.Buffers || hubPlaceholder.MatchString(r.Pod.Name)
}

// boundTogether is longer than the binds of one gang take.
const boundTogether = time.Minute

// numberRuns takes the members of a gang that were placed at about one time for one run of it.
func numberRuns(pods []*recorded) {
	members := slices.DeleteFunc(slices.Clone(pods), func(pod *recorded) bool { return pod.Gang == "" })
	slices.SortStableFunc(members, func(a, b *recorded) int { return a.placed.Compare(b.placed) })
	firsts := map[[2]string]*recorded{}
	for i, pod := range members {
		name := [2]string{pod.Pod.Namespace, pod.Gang}
		if first := firsts[name]; first == nil || pod.placed.Sub(first.placed) > boundTogether {
			firsts[name], pod.run = pod, i+1
		}
		pod.run = firsts[name].run
	}
}

func countEvents(file File) error {
	text, count := file.lines(maxEventBytes), 0
	return text.each(func([]byte) error {
		count++
		if count > maxJobs {
			return fmt.Errorf("%s:%d: the file has more than %d events: keep a shorter period", file.Name, text.number, maxJobs)
		}
		return nil
	})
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
		return checkPlaced(data)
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

func checkPlaced(placed schemas.AskPlaced) error {
	for _, amount := range resources.FromMap(placed.Requests) {
		if amount.Value < 0 || amount.Value > resources.MaxRequest {
			return fmt.Errorf("no pod requests %d of %s", placed.Requests[amount.Name], wording.Quote(amount.Name))
		}
	}
	if placed.Queue != "" && !queuepath.AreNames(placed.Queue) {
		return fmt.Errorf("no queue is named %s", wording.Quote(placed.Queue))
	}
	return nil
}

func (r *recorded) job() Job {
	delete(r.Requests, resources.Pods)
	job := Job{
		Name: r.Pod.Name, Namespace: cmp.Or(r.Pod.Namespace, "default"), Queue: r.Queue, User: r.User, Priority: r.Priority,
		Requests: resources.FromMap(r.Requests), Arrives: r.placed.Add(-scale(time.Second, max(0, r.WaitedSeconds))).Truncate(time.Second),
		Notebook: r.notebook || strings.HasPrefix(r.Pod.Name, "jupyter-"), Runs: Forever,
	}
	if r.run > 0 && !job.Notebook {
		job.GangName = fmt.Sprint(r.Gang, "/", r.run)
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
