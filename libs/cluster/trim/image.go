package trim

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

const (
	// A kubelet reports its 50 largest images by default, most under a tag and a digest.
	maxNodeImages = 200
	maxPodImages  = 4
)

func nodeImages(pulled []corev1.ContainerImage) (images []cluster.Image) {
	for _, image := range pulled {
		for _, name := range image.Names[:min(len(image.Names), maxNodeImages-len(images))] {
			images = append(images, cluster.ImageOf(name))
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}

func podImages(spec *corev1.PodSpec) (images []cluster.Image) {
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			if name := containers[i].Image; name != "" && len(images) < maxPodImages {
				images = appendNew(images, cluster.ImageOf(name))
			}
		}
	}
	return images
}
