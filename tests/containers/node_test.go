//go:build linux

package containers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// These addresses exist only in the node's network namespace.
const (
	nodeName     = "node"
	bridge       = "pods0"
	nodeIP       = "10.200.0.1"
	podRange     = "10.200.0.0/24"
	apiServiceIP = "10.201.0.1"
	serviceRange = "10.201.0.0/24"

	kubeconfigFile = "kubeconfig"
	runtimeFolder  = "containerd"

	// patience bounds every wait. It is reached only when something is wrong.
	patience     = 5 * time.Minute
	pollInterval = 500 * time.Millisecond
)

// configs holds the node's files. $NAME stands for one of the values in writeFiles.
var configs = map[string]string{
	"tokens.csv": "$TOKEN,admin,admin,system:masters",
	kubeconfigFile: `
apiVersion: v1
kind: Config
current-context: node
clusters: [{name: node, cluster: {server: "https://$IP:6443", certificate-authority: $DIR/server.crt}}]
users: [{name: admin, user: {token: $TOKEN}}]
contexts: [{name: node, context: {cluster: node, user: admin}}]`,
	"containerd.toml": `
version = 2
root = "$DIR/` + runtimeFolder + `"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + pauseImage + `"
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "` + cniPlugins + `"
conf_dir = "$DIR"`,
	"pods.conflist": `{"cniVersion": "0.4.0", "name": "pods", "plugins": [{
	"type": "bridge", "bridge": "` + bridge + `", "isDefaultGateway": true, "hairpinMode": true,
	"ipam": {"type": "host-local", "subnet": "` + podRange + `"}}]}`,
	"kubelet.yaml": `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [$IP]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
# It has no cgroup to write.
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
# The machine's swap and disk are not its business, and an image that it removed could not be pulled again.
failSwapOn: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100`,
	"Corefile": `
cluster.local {
	kubernetes {
		kubeconfig $DIR/kubeconfig node
	}
}`,
}

// node is a cluster of one. Its programs end with the namespace, so nothing stops them.
type node struct {
	dir       string
	client    kubernetes.Interface
	processes []*lab.Process
}

func startNode(ctx context.Context, dir string) (*node, error) {
	n := &node{dir: dir}
	if err := n.writeFiles(); err != nil {
		return nil, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, kubeconfigFile))
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	if n.client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{n.startControlPlane, n.startRuntime, n.startKubelet} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (n *node) writeFiles() error {
	certificate, key, err := cert.GenerateSelfSignedCertKey(nodeIP, []net.IP{net.ParseIP(apiServiceIP)}, nil)
	write := func(name string, content []byte) {
		err = errors.Join(err, os.WriteFile(filepath.Join(n.dir, name), content, 0o600))
	}
	write("server.crt", certificate)
	write("server.key", key)
	values := strings.NewReplacer("$DIR", n.dir, "$IP", nodeIP, "$TOKEN", "t"+rand.Text())
	for name, text := range configs {
		write(name, []byte(values.Replace(text)+"\n"))
	}
	return err
}

// start takes command lines, whose words hold no spaces.
func (n *node) start(commands ...string) error {
	for _, command := range commands {
		words := strings.Fields(command)
		process := lab.NewProcess(n.dir, words[0], words[0], words[1:]...)
		if err := process.Start(); err != nil {
			return err
		}
		n.processes = append(n.processes, process)
	}
	return nil
}

// until waits for check to return nil, and gives up at once if one of the node's programs ends.
func (n *node) until(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		for _, process := range n.processes {
			if err := process.Crashed(); err != nil {
				return err
			}
		}
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting: %w", err)
		case <-time.After(pollInterval):
		}
	}
}

func (n *node) startControlPlane(ctx context.Context) error {
	err := n.start("etcd --data-dir=/var/lib/etcd", `kube-apiserver --etcd-servers=http://127.0.0.1:2379
		--bind-address=`+nodeIP+` --advertise-address=`+nodeIP+` --service-cluster-ip-range=`+serviceRange+`
		--tls-cert-file=server.crt --tls-private-key-file=server.key --token-auth-file=tokens.csv --authorization-mode=RBAC
		--service-account-issuer=node --service-account-key-file=server.key --service-account-signing-key-file=server.key
		--kubelet-preferred-address-types=InternalIP`)
	if err == nil {
		err = n.until(ctx, func() error { return n.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() })
	}
	if err != nil {
		return err
	}
	const alone = " --kubeconfig=kubeconfig --leader-elect=false --secure-port=0"
	// Each controller has its own account, as in a real cluster, since the admission policies go by those.
	return n.start("kube-scheduler"+alone,
		"kube-controller-manager"+alone+" --use-service-account-credentials --service-account-private-key-file=server.key --root-ca-file=server.crt"+
			" --flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins")
}

func (n *node) startRuntime(ctx context.Context) error {
	err := n.start("containerd --config=containerd.toml")
	if err == nil {
		err = n.until(ctx, func() error {
			_, err := run(ctx, nil, "ctr", "version")
			return err
		})
	}
	if err != nil {
		return err
	}
	return loadImages(ctx)
}

func (n *node) startKubelet(ctx context.Context) error {
	err := n.start("kubelet --config=kubelet.yaml --kubeconfig=kubeconfig --node-ip="+nodeIP, "coredns -conf=Corefile",
		// Zero leaves each of these as the machine has it.
		`kube-proxy --kubeconfig=kubeconfig --cluster-cidr=`+podRange+` --oom-score-adj=0
			--conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0`)
	if err != nil {
		return err
	}
	return n.until(ctx, func() error {
		if _, err := n.client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{}); err != nil {
			return err
		}
		object, err := n.client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
		if err == nil && len(object.Spec.Taints) > 0 {
			err = fmt.Errorf("the node is not ready: %v", object.Status.Conditions)
		}
		return err
	})
}
