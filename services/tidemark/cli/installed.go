package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// consoleName is that of the chart's Service and of the Secret with its token.
const consoleName = "tidemark-console"

var (
	errNotInstalled = errors.New("it has no console")
	errNoViewer     = errors.New("you need the Role tidemark-viewer")
)

// installedAPI returns a client of the chart's console.
func installedAPI(ctx context.Context, client *kube.Client, home string) (api.Client, error) {
	proxy := serviceProxy{token: api.Token(), refused: fmt.Errorf("%w in the namespace %s", errNoViewer, home)}
	secret, err := client.CoreV1().Secrets(home).Get(ctx, consoleName, metav1.GetOptions{})
	switch {
	case err == nil:
		proxy.token = strings.TrimSpace(string(secret.Data["token"]))
	case apierrors.IsNotFound(err):
		return api.Client{}, fmt.Errorf("%w in the namespace %s", errNotInstalled, home)
	case !apierrors.IsForbidden(err):
		return api.Client{}, errors.New(kube.Explain(err))
	case proxy.token == "":
		return api.Client{}, proxy.refused
	}
	proxy.next, err = rest.TransportFor(client.Config)
	if err != nil {
		return api.Client{}, err
	}
	url := client.CoreV1().RESTClient().Get().Namespace(home).Resource("services").Name(consoleName + ":http").SubResource("proxy").URL().String()
	// A redirect would take the kubeconfig's credentials elsewhere.
	proxied := &http.Client{Transport: proxy, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return api.Client{URL: url, HTTP: proxied}, nil
}

// serviceProxy adds the token, and puts the API server's own refusals into words.
type serviceProxy struct {
	next    http.RoundTripper
	token   string
	refused error
}

func (p serviceProxy) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Del("Authorization")
	request.Header.Set(api.TokenHeader, p.token)
	response, err := p.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusForbidden {
		return nil, errors.Join(p.refused, response.Body.Close())
	}
	return response, err
}
