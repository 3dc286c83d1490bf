package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const findTimeout = 10 * time.Second

// Server is the flags that find Tidemark's API.
type Server struct {
	given   string
	cluster Cluster
	// url and err are the outcome of the search, so that all of a command's calls go to one place.
	url string
	err error
}

// AddFlags adds --server, and the flags that find the cluster.
func (s *Server) AddFlags(command *cobra.Command) {
	s.cluster.shareFlags(command)
	command.Flags().StringVar(&s.given, "server", "", "`URL` of Tidemark's API (default $TIDEMARK_SERVER, then the Tidemark of the kubeconfig's cluster)")
}

// URL is the API's base URL, to be called with Client. Unless an address was given, it is that of the
// kubeconfig's cluster, or there is an error: whatever else listens on this machine never stands in.
func (s *Server) URL(ctx context.Context) (string, error) {
	if s.url == "" && s.err == nil {
		s.url, s.err = s.find(ctx)
	}
	return s.url, s.err
}

func (s *Server) find(ctx context.Context) (string, error) {
	variable := environment("TIDEMARK_SERVER")
	nearby := baseURL(cmp.Or(s.given, variable, DefaultListen))
	// A flag outranks a variable, which may be left over from work on another cluster.
	if s.given != "" || variable != "" && !s.cluster.namedByFlag() || !s.cluster.Configured() {
		return nearby, nil
	}
	client, err := s.cluster.Connect()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	url, err := installedAPI(ctx, client, s.cluster.Home())
	switch absent := errors.Is(err, errNotInstalled); {
	case err == nil:
		return url, nil
	case (absent || errors.Is(err, errNoViewer)) && serves(ctx, nearby, Fingerprint(client)):
		return nearby, nil
	case absent:
		err = fmt.Errorf("%w, and no `tidemark up` for it answers here: give --tidemark-namespace or --server", err)
	}
	return "", fmt.Errorf("cannot find Tidemark in the cluster at %s: %w", client.Config.Host, err)
}

// baseURL takes a bare HOST:PORT for HTTP.
func baseURL(address string) string {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	return strings.TrimRight(address, "/")
}
