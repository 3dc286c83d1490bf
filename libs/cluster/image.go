package cluster

import (
	"hash/crc32"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	// A kubelet reports its 50 largest images by default, most under a tag and a digest.
	maxNodeImages = 200
	maxPodImages  = 4
)

// Image is a checksum of an image's name. A collision costs no more than a worse choice of node.
type Image uint32

// ImageOf gives the same value for the ways in which a pod and a kubelet write one name.
func ImageOf(name string) Image {
	name = strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(name, "index."), "docker.io/"), "library/")
	repository, digest, pinned := strings.Cut(name, "@")
	tag := ":latest"
	if colon := strings.LastIndexByte(repository, ':'); colon > strings.LastIndexByte(repository, '/') {
		repository, tag = repository[:colon], repository[colon:]
	}
	if pinned {
		tag = "@" + digest
	}
	return Image(crc32.ChecksumIEEE([]byte(repository + tag)))
}

func nodeImages(pulled []corev1.ContainerImage) (images []Image) {
	for _, image := range pulled {
		for _, name := range image.Names[:min(len(image.Names), maxNodeImages-len(images))] {
			images = append(images, ImageOf(name))
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}

func podImages(spec *corev1.PodSpec) (images []Image) {
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			if name := containers[i].Image; name != "" && len(images) < maxPodImages {
				images = appendNew(images, ImageOf(name))
			}
		}
	}
	return images
}
