package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	// TokenHeader carries the token through the API server's proxy, which keeps Authorization to itself.
	TokenHeader = "Tidemark-Token"
	// consoleName is that of the chart's Service and of the Secret with its token.
	consoleName = "tidemark-console"
	findTimeout = 5 * time.Second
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

func listens(address string) bool {
	connection, err := net.DialTimeout("tcp", address, time.Second)
	return err == nil && connection.Close() == nil
}

// installedAPI returns the URL of the chart's console, or "" if there is no cluster or it has none.
func (c *Cluster) installedAPI() string {
	client, err := c.Connect()
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), findTimeout)
	defer cancel()
	proxy := serviceProxy{token: Token(), home: c.Home()}
	switch secret, err := client.CoreV1().Secrets(c.Home()).Get(ctx, consoleName, metav1.GetOptions{}); {
	case err == nil:
		proxy.token = strings.TrimSpace(string(secret.Data["token"]))
	case !apierrors.IsForbidden(err):
		return ""
	}
	if proxy.next, err = rest.TransportFor(client.Config); err != nil {
		return ""
	}
	url := client.CoreV1().RESTClient().Get().Namespace(c.Home()).Resource("services").Name(consoleName + ":http").SubResource("proxy").URL().String()
	// A redirect would take the kubeconfig's credentials elsewhere.
	proxied.Store(url, &http.Client{Transport: proxy, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }})
	return url
}

// serviceProxy adds the token, and puts the API server's own refusals into words.
type serviceProxy struct {
	next        http.RoundTripper
	token, home string
}

func (p serviceProxy) RoundTrip(request *http.Request) (*http.Response, error) {
	refused := fmt.Errorf("you need the Role tidemark-viewer in the namespace %s", p.home)
	if p.token == "" {
		return nil, refused
	}
	request = request.Clone(request.Context())
	request.Header.Del("Authorization")
	request.Header.Set(TokenHeader, p.token)
	response, err := p.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusForbidden {
		return nil, errors.Join(refused, response.Body.Close())
	}
	return response, err
}
