package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

var (
	// smallServer has a twentieth of the usual seats, and queues what is over.
	smallServer = []string{"--max-requests-inflight=20", "--max-mutating-requests-inflight=10"}
	// sheddingServer answers 429 instead.
	sheddingServer = append(slices.Clone(smallServer), "--enable-priority-and-fairness=false")
)

// overload binds a backlog through an API server that is too small for it, and times another client's writes meanwhile.
// That client shares the subject's priority level, since no FlowSchema is installed.
func overload(name string) func(context.Context, *run) error {
	return func(ctx context.Context, r *run) error {
		const neighbour = "neighbour"
		config := r.ConfigFor(lab.Admin)
		config.Impersonate.UserName = neighbour
		client, err := kubernetes.NewForConfig(config)
		if err := errors.Join(err,
			r.Add(ctx, &rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: neighbour}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
				Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: neighbour}},
			}),
			r.createNodes(ctx, throughputNodes, 16), r.createAll(ctx, throughputPods, func(i int) lab.Object { return &sized(i, 500).Pod }), r.start(ctx),
		); err != nil {
			return err
		}
		loaded, done := context.WithCancel(ctx)
		var took []float64
		var writing errgroup.Group
		writing.Go(func() error {
			for i := 0; pause(loaded, rest) == nil; i++ {
				began := time.Now()
				object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(neighbour, i)}}
				if _, err := client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(ctx, object, metav1.CreateOptions{}); err != nil {
					return err
				}
				took = append(took, time.Since(began).Seconds()*1000)
			}
			return nil
		})
		bound, err := r.awaitBound(ctx, throughputPods)
		done()
		binds, bindsErr := r.Writes("pods/binding", "")
		if err := errors.Join(err, bindsErr, writing.Wait()); err != nil {
			return err
		}
		slices.Sort(took)
		r.note(name+": binds a second", throughputPods/bound[len(bound)-1].Sub(bound[0]).Seconds())
		r.note(name+": binds answered 429", float64(len(slices.DeleteFunc(binds, func(bind lab.Write) bool { return bind.Code != http.StatusTooManyRequests }))))
		r.note(name+": another client's write, median, ms", took[len(took)/2])
		r.note(name+": another client's write, slowest, ms", took[len(took)-1])
		return r.noteExtraTerms(ctx, name)
	}
}

func (r *run) awaitBound(ctx context.Context, count int) (times []time.Time, err error) {
	for err == nil && len(times) < count {
		if err = pause(ctx, time.Second); err == nil {
			times, err = r.bindTimes("p")
		}
	}
	return times, err
}

// noteExtraTerms counts the times that a service had to start over.
func (r *run) noteExtraTerms(ctx context.Context, name string) error {
	extra := 0.0
	for _, service := range r.services {
		terms, termsErr := service.Metric(ctx, "tidemark_terms_total")
		leaders, leadersErr := service.Metric(ctx, "tidemark_leader")
		if err := errors.Join(termsErr, leadersErr); err != nil {
			return err
		}
		extra += terms - leaders
	}
	if r.subject.tidemark {
		r.note(name+": terms lost", extra)
	}
	return nil
}
