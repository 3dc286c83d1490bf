package lab

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// ConfigMap is the name of Tidemark's configuration.
const ConfigMap = "tidemark-config"

// QueueBuilder describes a queue in the terms of queues.yaml.
type QueueBuilder map[string]any

// Queue starts an unlimited queue.
func Queue(name string, children ...QueueBuilder) QueueBuilder {
	q := QueueBuilder{"name": name}
	if len(children) > 0 {
		q["queues"] = children
	}
	return q
}

// MaxCPU limits the queue's cores.
func (q QueueBuilder) MaxCPU(cores int) QueueBuilder {
	return q.Set("resources", map[string]any{"max": vcores(cores)})
}

// MaxCPUPerUser limits the cores of each user in the queue.
func (q QueueBuilder) MaxCPUPerUser(cores int) QueueBuilder {
	return q.Set("limits", []map[string]any{{"limit": "each user", "users": []string{"*"}, "maxresources": vcores(cores)}})
}

// Set sets any key of the queue.
func (q QueueBuilder) Set(key string, value any) QueueBuilder {
	q[key] = value
	return q
}

func vcores(count int) map[string]string { return map[string]string{"vcore": fmt.Sprint(count)} }

// ConfigBuilder describes Tidemark's ConfigMap.
type ConfigBuilder struct {
	queues []QueueBuilder
	files  map[string]string
}

// Config starts a configuration with these queues under root, in which a pod goes to the queue that it names.
// With no queues there is no queues.yaml.
func Config(queues ...QueueBuilder) *ConfigBuilder {
	return &ConfigBuilder{queues: queues, files: map[string]string{}}
}

// Settings sets the text of tidemark.yaml.
func (c *ConfigBuilder) Settings(text string) *ConfigBuilder { return c.File("tidemark.yaml", text) }

// File sets the text of a file.
func (c *ConfigBuilder) File(name, text string) *ConfigBuilder {
	c.files[name] = text
	return c
}

func (c *ConfigBuilder) create(ctx context.Context, plane *ControlPlane) error {
	if len(c.queues) > 0 {
		text, err := yaml.Marshal(map[string]any{"partitions": []map[string]any{{
			"name":           "default",
			"placementrules": []map[string]string{{"name": "provided"}},
			"queues":         []QueueBuilder{Queue("root", c.queues...).Set("submitacl", "*")},
		}}})
		if err != nil {
			return err
		}
		c.File("queues.yaml", string(text))
	}
	configMaps := plane.Client.CoreV1().ConfigMaps(Namespace)
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ConfigMap}, Data: c.files}
	_, err := configMaps.Update(ctx, object, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(ctx, object, metav1.CreateOptions{})
	}
	return err
}
