package warming

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	trueProgram = "tidemark-true"
	// trueFolder must hide nothing that the runtime needs of an image.
	trueFolder = "/.tidemark"
)

// addPulls makes a placeholder pull images. The kubelet pulls only what it starts, and a pod is Ready only
// if each container that has ended was an init container that succeeded. An image may hold no program
// that would, so one is brought along from initImage.
func addPulls(pod *corev1.PodSpec, images []string, initImage string) {
	if len(images) == 0 {
		return
	}
	if initImage == "" {
		addUnreadyPulls(pod, images)
		return
	}
	// It is in memory, since a node's disk may be mounted noexec.
	pod.Volumes = []corev1.Volume{{Name: "true", VolumeSource: corev1.VolumeSource{
		EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: new(resource.MustParse("8Mi"))},
	}}}
	add := func(name, image string, readOnly bool, command ...string) {
		step := container(name, image)
		// The image's own folder may be closed to the placeholder's user.
		step.Command, step.WorkingDir = command, "/"
		step.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
		step.VolumeMounts = []corev1.VolumeMount{{Name: "true", MountPath: trueFolder, ReadOnly: readOnly}}
		pod.InitContainers = append(pod.InitContainers, step)
	}
	const copied = trueFolder + "/true"
	add("copy", initImage, false, trueProgram, copied)
	for i, image := range images {
		add(fmt.Sprint("pull-", i), image, true, copied)
	}
}

// addUnreadyPulls is for a Tidemark that has no image of its own. Each image is a container that ends at
// once, or fails to start, which pulls it just as well and leaves the pod running, though not Ready.
func addUnreadyPulls(pod *corev1.PodSpec, images []string) {
	for i, image := range images {
		pull := container(fmt.Sprint("pull-", i), image)
		pull.Command = []string{"true"}
		pod.Containers = append(pod.Containers, pull)
	}
}
