package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
)

// Namespace is where Tidemark keeps its configuration and Leases.
const Namespace = "tidemark-system"

// Options adjust a control plane.
type Options struct {
	FeatureGates map[string]bool
	// APIServerFlags follow the lab's own, such as "--runtime-config=api/beta=true".
	APIServerFlags []string
}

// ControlPlane is etcd and kube-apiserver, with RBAC and an audit log of the scheduler's writes.
// No controller runs, unless StartClaimController is called.
type ControlPlane struct {
	// Dir holds data, credentials and logs until Stop.
	Dir string
	// Client and Config act as Admin.
	Client kubernetes.Interface
	Config *rest.Config
	// APIServer may be killed or paused. StartAPIServer brings it back with its data.
	APIServer *Process

	etcd    *Process
	address string
	gates   map[string]bool
	tokens  map[User]string
	// pristine holds the objects that Reset keeps.
	pristine    map[types.UID]bool
	auditOffset int64
}

// Start starts a control plane and waits until it is ready.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	dir, err := os.MkdirTemp(scratchSpace(), "tidemark-lab-")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{Dir: dir, gates: options.FeatureGates}
	if err := c.start(ctx, options); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// scratchSpace prefers memory, because etcd syncs every write. Containers often have too little.
func scratchSpace() string {
	const memory, needed = "/dev/shm", 1 << 30
	var space syscall.Statfs_t
	if syscall.Statfs(memory, &space) == nil && space.Bavail*uint64(space.Bsize) >= needed {
		return memory
	}
	return os.TempDir()
}

func (c *ControlPlane) start(ctx context.Context, options Options) error {
	store, err := c.startEtcd(ctx)
	if err != nil {
		return err
	}
	program, err := Program(ctx, "kube-apiserver")
	if err != nil {
		return err
	}
	if c.address, err = loopback.FreeAddress(); err != nil {
		return err
	}
	if err := errors.Join(c.writeCredentials(), c.writeFile("audit.yaml", []byte(auditPolicy))); err != nil {
		return err
	}
	flags := []string{
		"--etcd-servers=" + store, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + portOf(c.address),
		"--tls-cert-file=" + certificateFile, "--tls-private-key-file=" + keyFile, "--cert-dir=.",
		"--token-auth-file=" + tokenFile, "--authorization-mode=RBAC", "--allow-privileged",
		"--service-account-key-file=" + keyFile, "--service-account-signing-key-file=" + keyFile, "--service-account-issuer=lab",
		"--service-cluster-ip-range=10.0.0.0/24", "--endpoint-reconciler-type=none",
		"--audit-policy-file=audit.yaml", "--audit-log-path=" + auditFile, "--audit-log-maxsize=4000",
		// Both wait for a controller: one for service accounts, one to lift the not-ready taint.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
	}
	c.APIServer = NewProcess(c.Dir, "kube-apiserver", program, slices.Concat(flags, c.GateFlags(), options.APIServerFlags)...)
	c.Config = c.ConfigFor(Admin)
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	if err := c.checkVersion(); err != nil {
		return err
	}
	return c.furnish(ctx)
}

// GateFlags gives another of Kubernetes' programs the API server's feature gates.
func (c *ControlPlane) GateFlags() (flags []string) {
	for gate, enabled := range c.gates {
		flags = append(flags, fmt.Sprintf("--feature-gates=%s=%t", gate, enabled))
	}
	return flags
}

func (c *ControlPlane) startEtcd(ctx context.Context) (url string, err error) {
	program, err := Program(ctx, "etcd")
	if err != nil {
		return "", err
	}
	clients, clientsErr := loopback.FreeAddress()
	peers, peersErr := loopback.FreeAddress()
	if err := errors.Join(clientsErr, peersErr); err != nil {
		return "", err
	}
	url, peers = "http://"+clients, "http://"+peers
	c.etcd = NewProcess(c.Dir, "etcd", program, "--data-dir=etcd", "--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers,
		"--heartbeat-interval=20", "--election-timeout=200")
	if err := c.etcd.Start(); err != nil {
		return "", err
	}
	return url, c.etcd.await(ctx, func() error {
		_, err := get(ctx, url+"/health")
		return err
	})
}

// StartAPIServer starts the API server and waits until it is ready.
func (c *ControlPlane) StartAPIServer(ctx context.Context) error {
	if err := c.APIServer.Start(); err != nil {
		return err
	}
	return c.APIServer.await(ctx, func() error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Timeout(requestTimeout).Do(ctx).Error()
	})
}

// ConfigFor returns a client configuration for a user, with no rate limit.
func (c *ControlPlane) ConfigFor(user User) *rest.Config {
	return &rest.Config{
		Host: "https://" + c.address, BearerToken: c.tokens[user], QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(c.Dir, certificateFile)},
		ContentConfig:   rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf},
	}
}

// Stop ends both programs and removes Dir.
func (c *ControlPlane) Stop() error {
	for _, process := range []*Process{c.APIServer, c.etcd} {
		if process != nil {
			process.Kill()
		}
	}
	return os.RemoveAll(c.Dir)
}

func (c *ControlPlane) writeFile(name string, content []byte) error {
	return os.WriteFile(filepath.Join(c.Dir, name), content, 0o600)
}
