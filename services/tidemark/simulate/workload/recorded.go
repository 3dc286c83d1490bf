package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// RecordingHeader is the first line of a file of RecordedPods. Its number is the format's version.
const RecordingHeader = `{"recordedPods":1}`

// RecordedPod is a line of the workload that `tidemark record` leaves. Its times are in seconds.
type RecordedPod struct {
	Name        string         `json:"name"`
	Namespace   string         `json:"namespace"`
	Queue       string         `json:"queue,omitempty"`
	User        string         `json:"user,omitempty"`
	Groups      []string       `json:"groups,omitempty"`
	Application string         `json:"application,omitempty"`
	Gang        string         `json:"gang,omitempty"`
	Priority    int32          `json:"priority,omitempty"`
	Requests    resources.List `json:"requests"`
	// Pool, if set, stands for a Placement that cannot be played.
	Pool string `json:"pool,omitempty"`
	Placement
	Traits

	// Arrives counts from the scenario's start.
	Arrives float64 `json:"arrives"`
	// Runs is how long it had a node. It is nil if it had none, or did not end.
	Runs *float64 `json:"runs,omitempty"`
	// Withdrawn is how long after its arrival it was deleted without having had a node.
	Withdrawn *float64 `json:"withdrawn,omitempty"`
	// Waiting is true if it had no node at the end.
	Waiting bool `json:"waiting,omitempty"`
	// On is where it ran at the start.
	On *Seat `json:"on,omitempty"`
}

// Placement is the nodes that a pod may use.
type Placement struct {
	NodeSelector map[string]string    `json:"nodeSelector,omitempty"`
	NodeAffinity *corev1.NodeSelector `json:"nodeAffinity,omitempty"`
	Tolerations  []corev1.Toleration  `json:"tolerations,omitempty"`
}

// Traits is how a scheduler and an autoscaler may treat a pod.
type Traits struct {
	Notebook      bool `json:"notebook,omitempty"`
	NeverPreempts bool `json:"neverPreempts,omitempty"`
	// Evictable is true if Cluster Autoscaler may move it, and Disruptable if Karpenter may.
	Evictable   bool `json:"evictable,omitempty"`
	Disruptable bool `json:"disruptable,omitempty"`
}

// Seat is one of the nodes that a pool starts with, counted from 0.
type Seat struct {
	Pool string `json:"pool"`
	Node int    `json:"node"`
}

// Recorded is what only a recording knows of a Job.
type Recorded struct {
	// Placement is shared between the jobs that have the same.
	*Placement
	Traits
	Groups      []string
	Application string
	On          *Seat
	// Withdrawn is when it goes, with or without a node, or the zero time.
	Withdrawn time.Time
	// NeverRan is true if the real cluster gave it no node either.
	NeverRan bool
}

func (f File) holdsRecording() bool {
	name, _, _ := strings.Cut(RecordingHeader, ":")
	start, _ := f.lines(maxRowBytes).text.Peek(len(name)) // Reading the file meets any error again.
	return string(start) == name
}

func readRecording(s *scenario.Scenario, file File) (jobs []Job, err error) {
	if s.Workload.Skip > 0 {
		return nil, errors.New("workload.skip does not apply to a recording: use warmUp")
	}
	text, pods := file.lines(maxEventBytes), -1
	if err := text.each(func(line []byte) error {
		switch pods++; {
		case pods == 0 && string(bytes.TrimSpace(line)) != RecordingHeader:
			return fmt.Errorf("%s:%d: this release reads only %s: upgrade Tidemark", file.Name, text.number, RecordingHeader)
		case pods > maxJobs:
			return fmt.Errorf("%s:%d: the file has more than %d pods: keep a shorter period", file.Name, text.number, maxJobs)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	text, jobs = file.lines(maxEventBytes), make([]Job, 0, pods)
	if _, err := text.next(nil); err != nil {
		return nil, err
	}
	placements := map[string]*Placement{}
	err = text.each(func(line []byte) error {
		var pod RecordedPod
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&pod)
		if err == nil {
			err = pod.check(s)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", file.Name, text.number, err)
		}
		key, _ := json.Marshal(pod.Placement) // It has just been decoded.
		if placements[string(key)] == nil {
			placements[string(key)] = new(pod.Placement)
		}
		jobs = append(jobs, pod.job(s.Start, placements[string(key)]))
		return nil
	})
	return jobs, err
}

func (p *RecordedPod) check(s *scenario.Scenario) error {
	outOfRange := func(seconds *float64) bool { return seconds != nil && (*seconds < 0 || *seconds > Forever.Seconds()) }
	switch {
	case p.Namespace == "":
		return errors.New("the pod has no namespace")
	case p.Pool != "" && !slices.ContainsFunc(s.Pools, func(pool scenario.Pool) bool { return pool.Name == p.Pool }):
		return fmt.Errorf("the pod needs the pool %s, which the scenario no longer has", wording.Quote(p.Pool))
	case p.Queue != "" && !queuepath.IsFull(p.Queue):
		return fmt.Errorf("queue cannot be %s: write a full path, such as root.students", wording.Quote(p.Queue))
	case outOfRange(&p.Arrives) || outOfRange(p.Runs) || outOfRange(p.Withdrawn):
		return errors.New("arrives, runs and withdrawn are seconds, from 0 to ten years")
	case slices.ContainsFunc(p.Requests, func(a resources.Amount) bool { return a.Value < 0 || a.Value > resources.MaxRequest }):
		return errors.New("a request is negative, or more than any pod may request")
	case p.Gang != "" && (p.On != nil || p.Withdrawn != nil || p.Notebook):
		return errors.New("a member of a gang is no notebook, and has neither on nor withdrawn")
	}
	return nil
}

func (p *RecordedPod) job(start time.Time, placement *Placement) Job {
	span := func(seconds float64) time.Duration { return time.Duration(math.Round(1000*seconds)) * time.Millisecond }
	shared := func(name string) string { return unique.Make(name).Value() }
	job := Job{
		Name: p.Name, Namespace: shared(p.Namespace), Queue: shared(p.Queue), User: shared(p.User), Pool: shared(p.Pool), GangName: p.Gang,
		Priority: p.Priority, Requests: p.Requests, Notebook: p.Notebook, Arrives: start.Add(span(p.Arrives)), Runs: Forever,
	}
	job.Recorded = &Recorded{
		Placement: placement, Traits: p.Traits, Groups: p.Groups, Application: p.Application, On: p.On, NeverRan: p.Waiting || p.Withdrawn != nil,
	}
	if p.Runs != nil {
		job.Runs = span(*p.Runs)
	}
	if p.Withdrawn != nil {
		job.Recorded.Withdrawn = job.Arrives.Add(span(*p.Withdrawn))
	}
	return job
}
