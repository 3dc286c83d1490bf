package watcher

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const saveRetryDelay = time.Second

var errMayNotSave = errors.New("the Lease was not renewed in time")

// lastGood keeps the last good copy of something in a ConfigMap. That of the configuration is key for key, so that it always fits.
type lastGood struct {
	name, format string
	configMaps   coreclient.ConfigMapInterface
	mayWrite     func() bool
	trouble      *kube.Trouble
	wanted       latest[*corev1.ConfigMap]
}

func newLastGood(env environment, what, name, format string) *lastGood {
	return &lastGood{
		name: name, format: format,
		configMaps: env.kube.CoreV1().ConfigMaps(env.namespace),
		mayWrite:   env.mayWrite,
		trouble:    kube.NewTrouble(env.log, "save "+what+" in the ConfigMap "+name),
		wanted:     newLatest[*corev1.ConfigMap](),
	}
}

// save has the copy written in the background, and never blocks.
func (l *lastGood) save(valid *corev1.ConfigMap) { l.wanted.offer(valid) }

func (l *lastGood) run(ctx context.Context) {
	var wanted *corev1.ConfigMap
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case wanted = <-l.wanted:
		case <-again:
		}
		err := l.write(ctx, wanted)
		l.trouble.Report(err)
		again = nil
		if err != nil {
			again = time.After(saveRetryDelay)
		}
	}
}

func (l *lastGood) write(ctx context.Context, wanted *corev1.ConfigMap) error {
	ctx, cancel := context.WithTimeout(ctx, state.PatientTimeout)
	defer cancel()
	saved, err := l.configMaps.Get(ctx, l.name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	switch {
	case missing:
		saved = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: l.name}}
	case err != nil:
		return err
	case l.isCopy(saved, wanted):
		return nil
	}
	if !l.mayWrite() {
		return errMayNotSave
	}
	metav1.SetMetaDataAnnotation(&saved.ObjectMeta, config.FormatAnnotation, l.format)
	saved.Data, saved.BinaryData = wanted.Data, wanted.BinaryData
	if missing {
		_, err = l.configMaps.Create(ctx, saved, metav1.CreateOptions{})
	} else {
		_, err = l.configMaps.Update(ctx, saved, metav1.UpdateOptions{})
	}
	return err
}

func (l *lastGood) isCopy(saved, of *corev1.ConfigMap) bool {
	return saved != nil && saved.Annotations[config.FormatAnnotation] == l.format && sameContent(saved, of)
}

func sameContent(a, b *corev1.ConfigMap) bool {
	return maps.Equal(a.Data, b.Data) && maps.EqualFunc(a.BinaryData, b.BinaryData, bytes.Equal)
}
