package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tidemark-dev/tidemark/libs/config"
)

// ReplaceConfigMap creates or overwrites a ConfigMap that Tidemark writes for itself, unless the stored one is of another version.
func ReplaceConfigMap(ctx context.Context, configMaps coreclient.ConfigMapInterface, name, version string, fill func(*corev1.ConfigMap)) error {
	configMap, err := configMaps.Get(ctx, name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		configMap = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
	} else if err != nil {
		return err
	}
	if err := config.CheckFormat(configMap, version); err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, config.FormatAnnotation, version)
	fill(configMap)
	if missing {
		_, err = configMaps.Create(ctx, configMap, metav1.CreateOptions{})
	} else {
		_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	}
	return err
}
