package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/services/console/api"
)

const findTimeout = 10 * time.Second

// API is the flags that find Tidemark's API.
type API struct {
	given   string
	cluster Cluster
	// client and err are the outcome of the search, so that all of a command's calls go to one place.
	client api.Client
	err    error
}

// AddFlags adds --server, and the flags that find the cluster.
func (a *API) AddFlags(command *cobra.Command) {
	a.cluster.shareFlags(command)
	command.Flags().StringVar(&a.given, "server", "", "`URL` of Tidemark's API (default $TIDEMARK_SERVER, then the Tidemark of the kubeconfig's cluster)")
}

// Client finds the API. Unless an address was given, it is that of the
// kubeconfig's cluster, or there is an error: whatever else listens on this machine never stands in.
func (a *API) Client(ctx context.Context) (api.Client, error) {
	if a.client.URL == "" && a.err == nil {
		a.client, a.err = a.find(ctx)
	}
	return a.client, a.err
}

func (a *API) find(ctx context.Context) (api.Client, error) {
	variable := environment("TIDEMARK_SERVER")
	nearby := api.Client{URL: baseURL(cmp.Or(a.given, variable, DefaultListen)), Token: api.Token()}
	// A flag outranks a variable, which may be left over from work on another cluster.
	if a.given != "" || variable != "" && !a.cluster.namedByFlag() || !a.cluster.Configured() {
		return nearby, nil
	}
	client, err := a.cluster.Connect()
	if err != nil {
		return api.Client{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	installed, err := installedAPI(ctx, client, a.cluster.Home())
	switch absent := errors.Is(err, errNotInstalled); {
	case err == nil:
		return installed, nil
	case (absent || errors.Is(err, errNoViewer)) && serves(ctx, nearby.URL, Fingerprint(client)):
		return nearby, nil
	case absent:
		err = fmt.Errorf("%w, and no `tidemark up` for it answers here: give --tidemark-namespace or --server", err)
	}
	return api.Client{}, fmt.Errorf("cannot find Tidemark in the cluster at %s: %w", client.Config.Host, err)
}

// baseURL takes a bare HOST:PORT for HTTP.
func baseURL(address string) string {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	return strings.TrimRight(address, "/")
}
