package record

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/observing"
)

const (
	// tick is how often the journal is synced, and told that the recording goes on.
	tick = 10 * time.Second
	// silence is how long a connection may have been dead by the time that package kube closes it.
	silence = 8 * time.Second
	// settle is how long new watches must stand before a gap is over. What was missed arrives in that time, and so does a refusal to send it.
	settle               = time.Second
	firstRetry, maxRetry = 250 * time.Millisecond, 5 * time.Second
)

// Options says where and how to record.
type Options struct {
	Dir string
	// Home is the namespace that Tidemark runs in, if it does.
	Home string
	// KeyFile holds the key with which names are replaced, or is empty if they are kept.
	KeyFile string
	// Say prints a line for the operator.
	Say func(format string, arguments ...any)
}

// Recorder is one run of a recording.
type Recorder struct {
	Options
	client      *kube.Client
	file        *journal.File
	observer    *observing.Observer
	nodes, pods *source
	// heard is the last sign of the API server, and relisted is true if the open gap has needed a list.
	heard    time.Time
	relisted bool
}

// Open checks the rights, and then starts a recording in the folder or goes on with the one that is there.
func Open(ctx context.Context, client *kube.Client, options Options) (*Recorder, error) {
	r := &Recorder{
		Options: options, client: client,
		nodes: sourceOf("nodes", client.CoreV1().Nodes()), pods: sourceOf("pods", client.CoreV1().Pods(metav1.NamespaceAll)),
	}
	for _, s := range []*source{r.nodes, r.pods} {
		if err := s.try(ctx); err != nil {
			return nil, err
		}
	}
	err := os.MkdirAll(r.Dir, 0o700)
	if err == nil {
		r.file, err = journal.OpenToAppend(filepath.Join(r.Dir, JournalName))
	}
	if err != nil {
		return nil, err
	}
	names, err := begin(r.file, client, options)
	if err == nil {
		r.observer = observing.New(observing.Options{Home: r.Home, Names: names, GroupOf: r.readGroups(ctx)})
		err = r.file.Each(r.observer.Apply)
	}
	if err != nil {
		return nil, errors.Join(err, r.file.Close())
	}
	return r, nil
}

// readGroups learns what it has the rights to. Without any, the nodes' labels name their groups.
func (r *Recorder) readGroups(ctx context.Context) func(*cluster.Node) journal.Group {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	groups := snapshot.ReadGroups(ctx, r.client, r.Home)
	for _, part := range []snapshot.Part{snapshot.AutoscalerStatus, snapshot.PoolObjects} {
		if groups.Unread[part] != "" {
			r.Say("%s cannot be read, so pools get the least and the most nodes that they are seen to have as their limits.", string(part))
		}
	}
	return func(node *cluster.Node) (group journal.Group) {
		group.Name, group.Min, group.Max = groups.PoolFor(node)
		return group
	}
}

// Run records until the context ends. It outlasts any fault of the API server, and fails only if the journal cannot be written.
func (r *Recorder) Run(ctx context.Context) (err error) {
	r.heard = r.client.Now()
	r.observer.Start(r.heard)
	for failures, said := 0, ""; err == nil && ctx.Err() == nil; {
		began := r.client.Now()
		ended, fault := r.session(ctx)
		if r.client.Now().Sub(began) > 2*settle && !r.observer.Blind() {
			failures, said = 0, ""
		}
		switch failures++; {
		case ctx.Err() != nil && (fault == nil || errors.Is(fault, errBlind)):
			r.observer.Tick(ended)
		case errors.Is(fault, errBlind):
			r.observer.Lose(alarms.Latest(r.heard, ended.Add(-silence)))
			if fault.Error() != said {
				said = fault.Error()
				r.Say("The recorder is blind, and keeps trying. It %s.", said)
			}
		case fault == nil && failures > 1: // Watches that end at once show nothing.
			r.observer.Lose(r.heard)
		default:
			err = fault
		}
		if err = errors.Join(err, r.flush()); fault != nil || failures > 1 {
			select {
			case <-ctx.Done():
			case <-time.After(alarms.Backoff(failures, firstRetry, maxRetry)):
			}
		}
	}
	return errors.Join(err, r.file.Sync(), r.file.Close())
}

func (r *Recorder) flush() error { return r.file.Append(r.observer.Take()...) }

// session watches both kinds until either watch ends, and returns when that was. The server ends each in time, which is no error and no gap.
func (r *Recorder) session(ctx context.Context) (ended time.Time, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	began := r.client.Now()
	if _, err := r.nodes.reach(ctx); err != nil {
		return began, err
	}
	if r.client.Now().Sub(began) > silence {
		r.observer.Lose(began)
	}
	if r.nodes.version == "" || r.pods.version == "" {
		if err := r.list(ctx); err != nil {
			return began, err
		}
	}
	// A server that takes the request and never answers must not hold the recorder.
	giveUp := time.AfterFunc(callTimeout, cancel)
	nodes, err := r.nodes.open(ctx)
	if err != nil {
		return began, err
	}
	defer nodes.Stop()
	pods, err := r.pods.open(ctx)
	if err != nil {
		return began, err
	}
	defer pods.Stop()
	giveUp.Stop()
	return r.follow(ctx, nodes, pods)
}

func (r *Recorder) list(ctx context.Context) error {
	r.nodes.version, r.pods.version, r.relisted = "", "", r.observer.Blind()
	r.observer.BeginList()
	for _, s := range []*source{r.nodes, r.pods} {
		version, err := s.list(ctx, func(object runtime.Object) error { return r.see(object, false) })
		if err != nil {
			return err
		}
		s.version = version
	}
	r.observer.EndList(r.client.Now())
	if !r.observer.Blind() {
		r.Say("Recording into %s. Stop with Ctrl-C to get the scenario.", r.Dir)
	}
	return r.flush()
}

func (r *Recorder) see(object runtime.Object, deleted bool) error {
	r.heard = r.client.Now()
	switch object := object.(type) {
	case *corev1.Node:
		r.observer.Node(object, deleted, r.heard)
	case *corev1.Pod:
		r.observer.Pod(object, deleted, r.heard)
	}
	return r.flush()
}

func (r *Recorder) follow(ctx context.Context, nodes, pods watch.Interface) (ended time.Time, err error) {
	ticker, settled := time.NewTicker(tick), time.After(settle)
	defer ticker.Stop()
	for awake := r.client.Now(); err == nil; {
		var (
			from  *source
			event watch.Event
			open  bool
			act   func() error
		)
		select {
		case <-ctx.Done():
			return r.client.Now(), nil
		case event, open = <-nodes.ResultChan():
			from = r.nodes
		case event, open = <-pods.ResultChan():
			from = r.pods
		case <-settled:
			act = r.regain
		case <-ticker.C:
			act = r.keepAlive
		}
		now := r.client.Now()
		switch {
		case now.Sub(awake) > 2*tick:
			// The process or its machine stood still, so what comes next is old news.
			r.Say("The recorder did not run for %s, and was blind for that time.", wording.Roughly(now.Sub(awake)))
			r.observer.Lose(awake)
			return now, nil
		case act != nil:
			err = act()
		case !open:
			return now, nil
		case event.Type == watch.Error:
			return now, from.failure("watch", apierrors.FromObject(event.Object))
		default:
			from.version = event.Object.(metav1.Object).GetResourceVersion()
			if event.Type != watch.Bookmark {
				err = r.see(event.Object, event.Type == watch.Deleted)
			}
		}
		awake = now
	}
	return r.client.Now(), err
}

func (r *Recorder) regain() error {
	if !r.observer.Blind() {
		return nil
	}
	how, what := journal.CaughtUp, "The API server has told of all that changed meanwhile."
	if r.relisted {
		how, what = journal.Relisted, "What came and went meanwhile is missing."
	}
	r.heard, r.relisted = r.client.Now(), false
	r.observer.Regain(how, r.heard)
	err := r.flush()
	r.Say("Recording into %s again. %s", r.Dir, what)
	return err
}

func (r *Recorder) keepAlive() error {
	r.observer.Tick(r.client.Now())
	return errors.Join(r.flush(), r.file.Sync())
}
