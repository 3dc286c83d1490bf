package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/tidemark-dev/tidemark/libs/kube"
)

const (
	// TokenHeader carries the token through the API server's proxy, which keeps Authorization to itself.
	TokenHeader = "Tidemark-Token"
	// consoleName is that of the chart's Service and of the Secret with its token.
	consoleName = "tidemark-console"
)

var (
	errNotInstalled = errors.New("it has no console")
	errNoViewer     = errors.New("you need the Role tidemark-viewer")
)

// proxied holds the client for each URL that leads through an API server.
var proxied sync.Map

// Client returns the client for a URL that Server gave.
func Client(url string) *http.Client {
	if client, found := proxied.Load(url); found {
		return client.(*http.Client)
	}
	return http.DefaultClient
}

// installedAPI returns the URL of the chart's console.
func installedAPI(ctx context.Context, client *kube.Client, home string) (string, error) {
	proxy := serviceProxy{token: Token(), refused: fmt.Errorf("%w in the namespace %s", errNoViewer, home)}
	secret, err := client.CoreV1().Secrets(home).Get(ctx, consoleName, metav1.GetOptions{})
	switch {
	case err == nil:
		proxy.token = strings.TrimSpace(string(secret.Data["token"]))
	case apierrors.IsNotFound(err):
		return "", fmt.Errorf("%w in the namespace %s", errNotInstalled, home)
	case !apierrors.IsForbidden(err):
		return "", errors.New(kube.Explain(err))
	case proxy.token == "":
		return "", proxy.refused
	}
	if proxy.next, err = rest.TransportFor(client.Config); err != nil {
		return "", err
	}
	url := client.CoreV1().RESTClient().Get().Namespace(home).Resource("services").Name(consoleName + ":http").SubResource("proxy").URL().String()
	// A redirect would take the kubeconfig's credentials elsewhere.
	proxied.Store(url, &http.Client{Transport: proxy, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }})
	return url, nil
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
	request.Header.Set(TokenHeader, p.token)
	response, err := p.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusForbidden {
		return nil, errors.Join(p.refused, response.Body.Close())
	}
	return response, err
}
