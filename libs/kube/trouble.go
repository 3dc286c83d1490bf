package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark-dev/tidemark/libs/outage"
)

// Explain says in one line why a call to the API server failed, and what would help.
func Explain(err error) string {
	_, line := diagnose(err)
	return line
}

// diagnose also returns a cause, which stays the same while the details of a fault vary.
func diagnose(err error) (cause, line string) {
	var status *apierrors.StatusError
	var transport *url.Error
	switch {
	case err == nil:
		return "", ""
	case apierrors.IsUnauthorized(err):
		return "credentials", "the Kubernetes API server does not accept the credentials: renew the kubeconfig or the service account's token"
	case apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return "permission", fmt.Sprintf("a permission is missing: %v", err)
	case errors.As(err, &status):
		if details := status.ErrStatus.Details; apierrors.IsNotFound(err) && details != nil && details.Kind == "namespaces" {
			return "namespace", fmt.Sprintf("namespace %q does not exist: create it, or name another with --namespace", details.Name)
		}
		return "status " + string(status.ErrStatus.Reason), fmt.Sprintf("the Kubernetes API server answered: %v", err)
	case errors.As(err, &transport):
		return "unreachable", fmt.Sprintf("the Kubernetes API server%s is unreachable: %v", located(transport.URL), rootCause(transport.Err))
	case errors.Is(err, context.DeadlineExceeded):
		return "unreachable", "the Kubernetes API server did not answer in time"
	default:
		return "other", err.Error()
	}
}

func located(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return " at " + parsed.Scheme + "://" + parsed.Host
}

func rootCause(err error) error {
	var operation *net.OpError
	if errors.As(err, &operation) {
		return operation.Err
	}
	return err
}

// Trouble is an outage.Log for a call to the API server, whose errors it explains.
type Trouble struct{ outage *outage.Log }

// NewTrouble takes an action that reads well after "cannot", such as "watch pods".
func NewTrouble(log *slog.Logger, action string) *Trouble {
	return &Trouble{outage.NewLog(log, "cannot "+action, "can "+action+" again")}
}

// Report takes the outcome of one try. A cancelled call says nothing either way.
func (t *Trouble) Report(err error) {
	switch {
	case err == nil:
		t.outage.Clear()
	case !errors.Is(err, context.Canceled):
		t.outage.Fail(diagnose(err))
	}
}
