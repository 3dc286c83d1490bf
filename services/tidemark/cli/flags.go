// Package cli holds the habits that every command shares with kubectl: how it finds the cluster
// and Tidemark, and how it prints.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
)

// DefaultListen is where `tidemark up` serves, and so where commands look for it.
const DefaultListen = "127.0.0.1:8470"

// Cluster is the flags that find a Kubernetes cluster.
type Cluster struct {
	command   *cobra.Command
	namespace string
}

// AddFlags adds --kubeconfig, --context, -n and --tidemark-namespace.
func (c *Cluster) AddFlags(command *cobra.Command) {
	c.shareFlags(command)
	command.Flags().StringVarP(&c.namespace, "namespace", "n", "", "`NAMESPACE` of the workload")
}

// shareFlags adds, once, the flags that a command's Cluster and API both read.
func (c *Cluster) shareFlags(command *cobra.Command) {
	c.command = command
	if flags := command.Flags(); flags.Lookup("kubeconfig") == nil {
		flags.String("kubeconfig", "", "kubeconfig `FILE` (default $KUBECONFIG, then ~/.kube/config)")
		flags.String("context", "", "`NAME` of the kubeconfig context to use")
		flags.String("tidemark-namespace", "", "`NAMESPACE` that Tidemark runs in (default $TIDEMARK_NAMESPACE, then tidemark-system)")
	}
}

func (c *Cluster) flag(name string) string {
	if c.command == nil {
		return ""
	}
	return c.command.Flags().Lookup(name).Value.String()
}

// Connect builds a client without using the network.
func (c *Cluster) Connect() (*kube.Client, error) {
	options := c.options()
	options.UserAgent = "tidemark/" + service.Version()
	return kube.Connect(options)
}

func (c *Cluster) options() kube.Options {
	return kube.Options{
		Kubeconfig: cmp.Or(c.flag("kubeconfig"), environment("TIDEMARK_KUBECONFIG")),
		Context:    cmp.Or(c.flag("context"), environment("TIDEMARK_CONTEXT")),
	}
}

func (c *Cluster) namedByFlag() bool { return c.flag("kubeconfig") != "" || c.flag("context") != "" }

// Configured reports whether anything names a cluster, even one that cannot be reached: a flag, a
// variable, or the current context of the default kubeconfig.
func (c *Cluster) Configured() bool {
	if c.options() != (kube.Options{}) || environment(clientcmd.RecommendedConfigPathEnvVar) != "" {
		return true
	}
	config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	return err != nil || config.CurrentContext != ""
}

// GivenNamespace is -n, which may be empty.
func (c *Cluster) GivenNamespace() string { return c.namespace }

// Namespace is -n, else the context's namespace, else "default".
func (c *Cluster) Namespace() (string, error) {
	if c.namespace != "" {
		return c.namespace, nil
	}
	options, rules := c.options(), clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = options.Kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: options.Context})
	namespace, _, err := loader.Namespace()
	if err != nil {
		return "", fmt.Errorf("loading the kubeconfig: %w", err)
	}
	return namespace, nil
}

// NamespaceOrDefault is like Namespace, for a command that can do without a kubeconfig.
func (c *Cluster) NamespaceOrDefault() (string, error) {
	namespace, err := c.Namespace()
	if clientcmd.IsEmptyConfig(errors.Unwrap(err)) {
		return "default", nil
	}
	return namespace, err
}

// Home is the namespace that Tidemark runs in.
func (c *Cluster) Home() string {
	return cmp.Or(c.flag("tidemark-namespace"), environment("TIDEMARK_NAMESPACE"), "tidemark-system")
}

// environment drops the newline with which a value from a Secret often ends.
func environment(name string) string { return strings.TrimSpace(os.Getenv(name)) }
