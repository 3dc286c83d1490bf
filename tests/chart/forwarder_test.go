package chart

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

const forwarderValues = `
forwarders:
  - name: hook
    events: [ask.placed]
    timeout: 1m
    skip: [none]
    urlFrom: {name: hook, key: url}
    tokenFrom: {name: hook, key: token}
    headersFrom: {name: hook, key: headers}
`

// checkForwarder starts one after the events, as their receiver may be added at any time.
func (r *release) checkForwarder() {
	var taken atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		assert.Equal(r.t, []string{"/hunter1", "Bearer hunter2", "hunter3", schemas.NameAskPlaced.Type()},
			[]string{request.URL.Path, request.Header.Get("Authorization"), request.Header.Get("X-Key"), request.Header.Get("Ce-Type")})
		taken.Store(true)
	}))
	defer receiver.Close()
	r.Create(lab.Raw(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "hook", Namespace: lab.Namespace}, StringData: map[string]string{
		"url": receiver.URL + "/hunter1\n", "token": "hunter2\n", "headers": "X-Key: hunter3\n",
	}}))
	forwarder := r.start("forward-hook", 0)
	r.awaitReady(forwarder)
	r.Await("the receiver has an event", taken.Load)
	require.NoError(r.t, forwarder.Stop())
	assert.NotRegexp(r.t, "hunter|WARN.*cannot|"+refusedPattern, forwarder.Log())

	template := r.templates()["forward-hook"]
	assert.False(r.t, *template.Spec.AutomountServiceAccountToken)
	assert.NotContains(r.t, template.String(), "tidemark-credentials")
	assert.Equal(r.t, "true", template.Labels["tidemark.dev/metrics"])
	for name, listed := range map[string]bool{"tidemark-services": true, "tidemark-nats": true, "tidemark-redis": false} {
		policy, err := r.Client.NetworkingV1().NetworkPolicies(lab.Namespace).Get(r.t.Context(), name, metav1.GetOptions{})
		require.NoError(r.t, err)
		assert.Equal(r.t, listed, strings.Contains(policy.Spec.String(), "forward-hook"), name)
	}
}
