// Package chart installs the Helm chart into the lab, and runs what it renders as plain processes.
package chart

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

const chartDir = "../../deploy/helm/tidemark"

var services = []string{"watcher", "scheduler-core", "headroom-accountant", "autoscale-signaler", "idle-culler"}

// Routing needs MutatingAdmissionPolicy, which can be turned on from the first of these releases and is on from the second.
const routingFrom, routingByDefault = 34, 36

func TestMain(m *testing.M) {
	var options lab.Options
	if minor := lab.KubernetesMinor(); minor >= routingFrom && minor < routingByDefault {
		options.FeatureGates = map[string]bool{"MutatingAdmissionPolicy": true}
		options.APIServerFlags = []string{"--runtime-config=admissionregistration.k8s.io/v1beta1=true"}
	}
	labtest.Main(m, options)
}

// helmCommand sees none of the caller's own settings or clusters.
func helmCommand(t *testing.T, kubeconfig string, args ...string) *exec.Cmd {
	t.Helper()
	program, err := lab.Program(t.Context(), "helm")
	labtest.Need(t, err)
	command := exec.CommandContext(t.Context(), program, append(args, "--namespace", lab.Namespace)...)
	command.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}
	return command
}

// release is the chart in the lab's cluster.
type release struct {
	*labtest.Case
	t   *testing.T
	dir string
	// addresses maps each address in the cluster to the one on loopback that stands for it.
	addresses map[string]string
}

// tryHelm returns what Helm and its hooks printed.
func (r *release) tryHelm(args ...string) (said string, err error) {
	r.t.Helper()
	kubeconfig, err := r.Kubeconfig(lab.Admin)
	require.NoError(r.t, err)
	// The hook runs this program, whose first build must not count toward Helm's timeout.
	_, err = lab.Binary(r.t.Context(), "tidemark")
	require.NoError(r.t, err)
	var output strings.Builder
	command, done := helmCommand(r.t, kubeconfig, append(args, "--timeout", "1m")...), make(chan error, 1)
	command.Stdout, command.Stderr = &output, &output
	go func() { done <- command.Run() }()
	for {
		select {
		case err := <-done:
			return said + output.String(), err
		case <-time.After(50 * time.Millisecond):
			said += r.runHook()
		}
	}
}

func (r *release) helm(args ...string) string {
	r.t.Helper()
	said, err := r.tryHelm(args...)
	require.NoError(r.t, err, said)
	return said
}

func (r *release) write(name string, content []byte) string {
	path := filepath.Join(r.dir, name)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(r.t, os.WriteFile(path, content, 0o600))
	return path
}

func (r *release) secret(name string) map[string][]byte {
	secret, err := r.Client.CoreV1().Secrets(lab.Namespace).Get(r.t.Context(), name, metav1.GetOptions{})
	require.NoError(r.t, err)
	return secret.Data
}

// kubeconfigOf writes a kubeconfig with a real token of a ServiceAccount.
func (r *release) kubeconfigOf(account string) string {
	token, err := r.Client.CoreV1().ServiceAccounts(lab.Namespace).CreateToken(r.t.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(r.t, err)
	admins, err := r.Kubeconfig(lab.Admin)
	require.NoError(r.t, err)
	config, err := clientcmd.LoadFromFile(admins)
	require.NoError(r.t, err)
	config.AuthInfos[string(lab.Admin)].Token = token.Status.Token
	text, err := clientcmd.Write(*config)
	require.NoError(r.t, err)
	return r.write(account+".kubeconfig", text)
}

// as returns a client that acts as a user.
func (r *release) as(user string, groups ...string) kubernetes.Interface {
	config := rest.CopyConfig(r.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	client, err := kubernetes.NewForConfig(config)
	require.NoError(r.t, err)
	return client
}

func userOf(service string) string {
	return strings.Join([]string{"system:serviceaccount", lab.Namespace, "tidemark-" + service}, ":")
}
