package signaler

import (
	"context"
	"errors"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
)

const (
	// loadWait is how long the start of a term waits for what was learned. Marks matter more.
	loadWait = 2 * time.Second
	// saveEvery is the least time between two writes of one ConfigMap.
	saveEvery = 30 * time.Second
)

// history is something learned that cannot be rebuilt. Merging the same one twice changes nothing.
type history[T any] interface {
	Merge(other T) T
	WriteTo(configMap *corev1.ConfigMap) error
}

// keeper keeps a core's history in a ConfigMap.
type keeper[T history[T]] struct {
	name, what string
	read       func(*corev1.ConfigMap) (T, error)
	current    func() T
	remember   func(T)

	term    *service.Term
	writes  *service.Writes
	trouble *kube.Trouble
	// unsaved is true while the core's history and the stored one may differ.
	unsaved, saving bool
	nextSave        time.Time
}

func (k *keeper[T]) load(ctx context.Context, term *service.Term, writes *service.Writes) {
	k.term, k.writes, k.trouble = term, writes, kube.NewTrouble(term.Log, "keep "+k.what+" in the ConfigMap "+k.name)
	ctx, cancel := context.WithTimeout(ctx, loadWait)
	defer cancel()
	k.synced(k.sync(ctx, k.current()))
}

// step saves what is unsaved, and returns when to be called again, or the zero time.
func (k *keeper[T]) step(now time.Time, learned bool) (next time.Time) {
	k.unsaved = k.unsaved || learned
	if !k.unsaved || k.saving {
		return time.Time{}
	}
	if now.Before(k.nextSave) {
		return k.nextSave
	}
	k.unsaved, k.saving, k.nextSave = false, true, now.Add(saveEvery)
	known := k.current()
	k.writes.Go(func(ctx context.Context) (err error) {
		known, err = k.sync(ctx, known)
		return err
	}, func(err error) { k.synced(known, err) })
	return time.Time{}
}

func (k *keeper[T]) synced(stored T, err error) {
	k.remember(stored)
	k.saving, k.unsaved = false, k.unsaved || err != nil && !errors.Is(err, config.ErrFormat)
	if !service.IsRace(err) || apierrors.IsNotFound(err) {
		k.trouble.Report(err)
	}
}

// sync adds what is known to what is stored, and returns it all. With nothing to add it only reads.
// What cannot be read is an error until there is something to replace it with; another format is never replaced.
func (k *keeper[T]) sync(ctx context.Context, known T) (all T, err error) {
	configMaps := k.term.Kube.CoreV1().ConfigMaps(k.term.Namespace)
	configMap, err := configMaps.Get(ctx, k.name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		configMap = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: k.name}}
	} else if err != nil {
		return all, err
	}
	stored, err := k.read(configMap)
	all = stored.Merge(known)
	if errors.Is(err, config.ErrFormat) || reflect.DeepEqual(all, stored.Merge(stored)) {
		return stored, err
	}
	if err := all.WriteTo(configMap); err != nil {
		return all, err
	}
	if missing {
		_, err = configMaps.Create(ctx, configMap, metav1.CreateOptions{})
	} else {
		_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	}
	return all, err
}
