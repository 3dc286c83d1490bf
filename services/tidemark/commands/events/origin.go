package events

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/embedded"
)

const greetingTimeout = 2 * time.Second

// checkOrigin refuses an address that nobody gave if a `tidemark up` for another cluster than the kubeconfig's
// listens there. The chart's NATS needs no such check, since it takes only its own release's password.
func checkOrigin(address string) error {
	var cluster cli.Cluster
	served, isUp := embedded.ClusterOf(serverName(address))
	if !isUp || !cluster.Configured() {
		return nil
	}
	client, err := cluster.Connect()
	if err == nil && cli.Fingerprint(client) != served {
		err = fmt.Errorf("the `tidemark up` at %s serves another cluster than %s: to read it all the same, give --nats-url", address, client.Config.Host)
	}
	return err
}

// serverName reads the greeting that NATS sends before any credentials. A failure is left for the reader to report.
func serverName(address string) string {
	connection, err := net.DialTimeout("tcp", address, greetingTimeout)
	if err != nil {
		return ""
	}
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(greetingTimeout))
	var info struct {
		Name string `json:"server_name"`
	}
	if _, err := io.CopyN(io.Discard, connection, int64(len("INFO "))); err == nil {
		_ = json.NewDecoder(io.LimitReader(connection, 64<<10)).Decode(&info)
	}
	return info.Name
}
