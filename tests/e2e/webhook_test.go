package e2e

import (
	"context"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

// hangBinds has the binds of each named pod wait for a webhook that never answers, for longer than a first try may take.
func hangBinds(t *testing.T, c *labtest.Case, policies map[string]admissionv1.FailurePolicyType) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	hooks := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "hung"}}
	for pod, policy := range policies {
		hooks.Webhooks = append(hooks.Webhooks, admissionv1.ValidatingWebhook{
			Name: pod + ".example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			FailurePolicy: &policy, TimeoutSeconds: new(int32(state.PromptTimeout.Seconds()) + 1),
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			MatchConditions: []admissionv1.MatchCondition{{Name: "pod", Expression: "request.name == '" + pod + "'"}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/binding"}},
			}},
		})
	}
	configurations := c.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err := configurations.Create(t.Context(), hooks, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, configurations.Delete(context.Background(), hooks.Name, metav1.DeleteOptions{}))
	})
	c.Await("the webhook is in force", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "ignored"}, Target: corev1.ObjectReference{Name: "n"}}
		_ = c.Client.CoreV1().Pods(metav1.NamespaceDefault).Bind(ctx, binding, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return ctx.Err() != nil
	})
}

func TestAHungWebhookDelaysOrBlocksOnlyItsOwnPods(t *testing.T) {
	c := labtest.New(t)
	c.Create(lab.Node("n").CPU(8))
	c.StartUp()
	hangBinds(t, c, map[string]admissionv1.FailurePolicyType{"ignored": admissionv1.Ignore, "failed": admissionv1.Fail})
	c.Create(lab.Pod("ignored"), lab.Pod("failed"), lab.Pod("bystander"))
	c.AwaitState("bystander", lab.Bound)
	assert.Equal(t, lab.Untouched, c.State("ignored"))
	c.AwaitHistory("ignored", lab.Bound)
	c.AwaitHistory("failed", lab.Blocked)
}
