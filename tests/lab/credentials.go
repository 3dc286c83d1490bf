package lab

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// User is an identity at the API server.
type User string

// The users.
const (
	// Admin may do anything. Tests, kubelets and the cloud act as Admin.
	Admin User = "admin"
	// Scheduler has only the permissions that Tidemark needs, and its writes are audited.
	Scheduler User = "scheduler"
)

const (
	certificateFile = "server.crt"
	keyFile         = "server.key"
	tokenFile       = "tokens.csv"
)

// permissions is what Scheduler may do. Each resource has a role of its own, so that it can be revoked alone.
var permissions = []permission{
	{resource: "pods", verbs: []string{"get", "list", "watch", "create", "delete"}},
	{resource: "pods/binding", verbs: []string{"create"}},
	{resource: "pods/status", verbs: []string{"get", "patch"}},
	{resource: "nodes", verbs: []string{"list", "watch"}},
	{resource: "namespaces", verbs: []string{"list", "watch"}},
	{resource: "persistentvolumeclaims", verbs: []string{"get", "list", "watch", "patch"}},
	{resource: "persistentvolumes", verbs: []string{"get", "list", "watch", "patch"}},
	{resource: "storageclasses", groups: []string{"storage.k8s.io"}, verbs: []string{"list", "watch"}},
	{resource: "csinodes", groups: []string{"storage.k8s.io"}, verbs: []string{"list", "watch"}},
	{resource: "csidrivers", groups: []string{"storage.k8s.io"}, verbs: []string{"list", "watch"}},
	{resource: "csistoragecapacities", groups: []string{"storage.k8s.io"}, verbs: []string{"list", "watch"}},
	{resource: "volumeattachments", groups: []string{"storage.k8s.io"}, verbs: []string{"list", "watch"}},
	{resource: "poddisruptionbudgets", groups: []string{"policy"}, verbs: []string{"list", "watch"}},
	{resource: "priorityclasses", groups: []string{"scheduling.k8s.io"}, verbs: []string{"list", "watch"}},
	{resource: "podgroups", groups: []string{"scheduling.k8s.io", "scheduling.x-k8s.io", "scheduling.volcano.sh", "scheduling.run.ai"}, verbs: []string{"list", "watch", "patch"}},
	{resource: "podgroups/status", groups: []string{"scheduling.k8s.io", "scheduling.volcano.sh"}, verbs: []string{"patch"}},
	{resource: "daemonsets", groups: []string{"apps"}, verbs: []string{"list", "watch"}},
	{resource: "deviceclasses", groups: []string{"resource.k8s.io"}, verbs: []string{"list", "watch"}},
	{resource: "resourceslices", groups: []string{"resource.k8s.io"}, verbs: []string{"list", "watch"}},
	{resource: "devicetaintrules", groups: []string{"resource.k8s.io"}, verbs: []string{"list", "watch"}},
	{resource: "resourceclaims", groups: []string{"resource.k8s.io"}, verbs: []string{"get", "list", "watch", "patch", "create", "delete"}},
	{resource: "resourceclaims/status", groups: []string{"resource.k8s.io"}, verbs: []string{"update", "patch"}},
	{resource: "resourceclaims/binding", groups: []string{"resource.k8s.io"}, verbs: []string{"update", "patch"}},
	{resource: "nodepools", groups: []string{"karpenter.sh"}, verbs: []string{"list", "watch"}},
	{resource: "machinedeployments", groups: []string{"cluster.x-k8s.io"}, verbs: []string{"list", "watch"}},
	{resource: "machinesets", groups: []string{"cluster.x-k8s.io", "machine.openshift.io"}, verbs: []string{"list", "watch"}},
	{resource: "notebooks", groups: []string{"kubeflow.org"}, verbs: []string{"get", "list", "watch", "patch"}},
	{resource: "queues", groups: []string{"tidemark.dev"}, verbs: []string{"list", "watch"}},
	{resource: "queues/status", groups: []string{"tidemark.dev"}, verbs: []string{"patch"}},
	{resource: "warmrequests", groups: []string{"tidemark.dev"}, verbs: []string{"get", "list", "watch", "create", "update", "delete"}},
	{resource: "warmrequests/status", groups: []string{"tidemark.dev"}, verbs: []string{"patch"}},
	{resource: "configmaps", verbs: []string{"get", "list", "watch", "create", "update", "delete"}},
	{resource: "events", groups: []string{"", "events.k8s.io"}, verbs: []string{"create", "patch"}},
	{resource: "leases", groups: []string{"coordination.k8s.io"}, verbs: []string{"get", "create", "update"}},
}

type permission struct {
	resource      string
	groups, verbs []string
}

// writeCredentials makes a token for each user, and one key that both serves TLS and signs service account tokens.
func (c *ControlPlane) writeCredentials() error {
	c.tokens = map[User]string{Admin: rand.Text(), Scheduler: rand.Text()}
	tokens := fmt.Appendf(nil, "%s,%[2]s,%[2]s,system:masters\n%s,%[4]s,%[4]s\n", c.tokens[Admin], Admin, c.tokens[Scheduler], Scheduler)

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	template.Subject.CommonName = "tidemark-lab"
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	encodedKey, keyErr := x509.MarshalECPrivateKey(key)
	return errors.Join(certificateErr, keyErr, c.writeFile(tokenFile, tokens),
		c.writeFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		c.writeFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encodedKey})))
}

// Kubeconfig writes a kubeconfig for a user and returns its path.
func (c *ControlPlane) Kubeconfig(user User) (string, error) { return c.kubeconfigFor(user, c.address) }

func (c *ControlPlane) kubeconfigFor(user User, address string) (string, error) {
	path := filepath.Join(c.Dir, fmt.Sprintf("%s-%s.kubeconfig", user, portOf(address)))
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "lab",
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: string(user)}},
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: "https://" + address, CertificateAuthority: filepath.Join(c.Dir, certificateFile)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{string(user): {Token: c.tokens[user]}},
	}, path)
}

// Permit gives Scheduler its permissions on a resource such as "pods/status", or takes them away.
// It returns once the API server acts on the change.
func (c *ControlPlane) Permit(ctx context.Context, resource string, allowed bool) error {
	at := slices.IndexFunc(permissions, func(p permission) bool { return p.resource == resource })
	if at < 0 {
		return fmt.Errorf("the scheduler has no permissions on %q", resource)
	}
	groups, verbs := permissions[at].groups, permissions[at].verbs
	if groups == nil {
		groups = []string{""}
	}
	rbac, meta := c.Client.RbacV1(), metav1.ObjectMeta{Name: "lab:" + strings.ReplaceAll(resource, "/", ":")}
	var roleErr, bindingErr error
	if allowed {
		_, roleErr = rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{
			ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: groups, Resources: []string{resource}, Verbs: verbs}},
		}, metav1.CreateOptions{})
		_, bindingErr = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: string(Scheduler)}},
		}, metav1.CreateOptions{})
	} else {
		bindingErr = rbac.ClusterRoleBindings().Delete(ctx, meta.Name, metav1.DeleteOptions{})
	}
	for _, err := range []error{roleErr, bindingErr} {
		if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
			return err
		}
	}

	kind, subresource, _ := strings.Cut(resource, "/")
	question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               string(Scheduler),
		ResourceAttributes: &authorizationv1.ResourceAttributes{Group: groups[0], Resource: kind, Subresource: subresource, Verb: verbs[0]},
	}}
	return Until(ctx, func() error {
		answer, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		if err == nil && answer.Status.Allowed != allowed {
			err = fmt.Errorf("the permissions on %s have not changed", resource)
		}
		return err
	})
}
