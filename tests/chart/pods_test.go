package chart

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var variableReference = regexp.MustCompile(`\$\(\w+\)`)

// pod is a pod's one container as a process. Only addresses and paths differ from the chart's.
type pod struct {
	*lab.Process
	// probe is the URL of its HTTP probe, or the address of its TCP one.
	probe string
}

// templates returns the pod template of each workload, by its component.
func (r *release) templates() map[string]corev1.PodTemplateSpec {
	deployments, err := r.Client.AppsV1().Deployments(lab.Namespace).List(r.t.Context(), metav1.ListOptions{})
	require.NoError(r.t, err)
	sets, err := r.Client.AppsV1().StatefulSets(lab.Namespace).List(r.t.Context(), metav1.ListOptions{})
	require.NoError(r.t, err)
	templates := map[string]corev1.PodTemplateSpec{}
	for _, deployment := range deployments.Items {
		templates[strings.TrimPrefix(deployment.Name, "tidemark-")] = deployment.Spec.Template
	}
	for _, set := range sets.Items {
		templates[strings.TrimPrefix(set.Name, "tidemark-")] = set.Spec.Template
	}
	return templates
}

// address returns the loopback address that stands for a port of a pod.
func (r *release) address(name string, port int32) string {
	key := fmt.Sprintf("%s:%d", name, port)
	if r.addresses[key] == "" {
		address, err := loopback.FreeAddress()
		require.NoError(r.t, err)
		r.addresses[key] = address
	}
	return r.addresses[key]
}

// rewriter turns the addresses and paths that a pod sees into this machine's.
func (r *release) rewriter(name string, container corev1.Container) *strings.Replacer {
	redis := r.address("redis-0", 6379)
	_, redisPort, _ := net.SplitHostPort(redis)
	pairs := []string{
		"tidemark-nats:4222", r.address("nats-0", 4222), "tidemark-redis:6379", redis,
		"bind * -::*", "bind 127.0.0.1", "port 6379", "port " + redisPort,
	}
	for i := range 3 {
		pairs = append(pairs, fmt.Sprintf("tidemark-nats-%d.tidemark-nats-routes:6222", i), r.address(fmt.Sprint("nats-", i), 6222))
	}
	for _, port := range container.Ports {
		pairs = append(pairs, fmt.Sprint(":", port.ContainerPort), r.address(name, port.ContainerPort))
	}
	for _, mount := range container.VolumeMounts {
		pairs = append(pairs, mount.MountPath, filepath.Join(r.dir, name, mount.Name))
	}
	return strings.NewReplacer(pairs...)
}

// prepare writes a pod's volumes, and returns what a kubelet would run.
func (r *release) prepare(name string, spec corev1.PodSpec) (program string, args, env []string) {
	require.Len(r.t, spec.Containers, 1, name)
	container := spec.Containers[0]
	local := r.rewriter(name, container)
	for _, volume := range spec.Volumes {
		require.NoError(r.t, os.MkdirAll(filepath.Join(r.dir, name, volume.Name), 0o700))
		if volume.Secret != nil {
			for file, content := range r.secret(volume.Secret.SecretName) {
				r.write(filepath.Join(name, volume.Name, file), []byte(local.Replace(string(content))))
			}
		}
		if volume.ConfigMap != nil {
			files, err := r.Client.CoreV1().ConfigMaps(lab.Namespace).Get(r.t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) && volume.ConfigMap.Optional != nil {
				continue
			}
			require.NoError(r.t, err)
			for file, text := range files.Data {
				r.write(filepath.Join(name, volume.Name, file), []byte(local.Replace(text)))
			}
		}
	}
	for _, arg := range slices.Concat(container.Command, container.Args) {
		require.NotRegexp(r.t, variableReference, arg, "an argument could hold a password")
		args = append(args, local.Replace(arg))
	}
	env = r.environment(name, container, local)
	if *spec.AutomountServiceAccountToken {
		env = append(env, "KUBECONFIG="+r.kubeconfigOf(spec.ServiceAccountName))
	}

	var err error
	switch container.Name {
	case "nats":
		program, err = lab.NATSProgram(r.t.Context())
	case "redis":
		program, err = lab.Program(r.t.Context(), "redis-server")
	default:
		program, err = lab.Binary(r.t.Context(), strings.TrimPrefix(args[0], "/usr/local/bin/"))
	}
	labtest.Need(r.t, err)
	switch {
	case len(container.Command) == 0: // The image's entry point is the server.
		return program, args, env
	case args[0] == "sh":
		return "/bin/sh", args[1:], append(env, "PATH="+filepath.Dir(program)+":/usr/bin:/bin")
	}
	return program, args[1:], env
}

// start does for one replica of a component what a kubelet would.
func (r *release) start(component string, replica int) *pod {
	name, spec := fmt.Sprint(component, "-", replica), r.templates()[component].Spec
	program, args, env := r.prepare(name, spec)
	p := &pod{Process: lab.NewProcess(r.dir, name, program, args...), probe: r.probeOf(name, spec.Containers[0])}
	p.Env = env
	require.NoError(r.t, p.Start())
	r.t.Cleanup(func() {
		assert.NoError(r.t, p.Crashed())
		p.Kill()
		assert.NotRegexp(r.t, "DATA RACE|panic", p.Log())
		if r.t.Failed() {
			r.t.Logf("the log of %s:\n%s", name, p.Tail(15))
		}
	})
	return p
}

func (r *release) environment(name string, container corev1.Container, local *strings.Replacer) (env []string) {
	known := map[string]string{}
	for _, variable := range container.Env {
		value := variableReference.ReplaceAllStringFunc(local.Replace(variable.Value), func(reference string) string { return known[reference] })
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.SecretKeyRef != nil:
			value = string(r.secret(from.SecretKeyRef.Name)[from.SecretKeyRef.Key])
			require.True(r.t, value != "" || from.SecretKeyRef.Optional != nil, variable.Name)
		default:
			require.Equal(r.t, "metadata.name", from.FieldRef.FieldPath)
			value = "tidemark-" + name
		}
		known["$("+variable.Name+")"] = value
		env = append(env, variable.Name+"="+value)
	}
	return env
}

// probeOf follows the startup probe, or else the readiness probe.
func (r *release) probeOf(name string, container corev1.Container) string {
	addressOf := func(port string) string {
		at := slices.IndexFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.Name == port })
		require.NotEqual(r.t, -1, at, "%s has no port %q", name, port)
		return r.address(name, container.Ports[at].ContainerPort)
	}
	probe := container.StartupProbe
	if probe == nil {
		probe = container.ReadinessProbe
	}
	if probe.TCPSocket != nil {
		return addressOf(probe.TCPSocket.Port.StrVal)
	}
	return "http://" + addressOf(probe.HTTPGet.Port.StrVal) + probe.HTTPGet.Path
}

func (r *release) awaitReady(pods ...*pod) {
	for _, p := range pods {
		r.Await(p.Name+" is ready", func() bool {
			require.NoError(r.t, p.Crashed())
			if strings.HasPrefix(p.probe, "http://") {
				return r.status(p.probe, "") == http.StatusOK
			}
			connection, err := net.Dial("tcp", p.probe)
			return err == nil && connection.Close() == nil
		})
	}
}

// status sends the token as it comes through the API server's proxy. It returns 0 if nothing answers.
func (r *release) status(url, token string) int {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, url, nil)
	require.NoError(r.t, err)
	request.Header.Set(api.TokenHeader, token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
