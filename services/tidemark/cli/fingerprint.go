package cli

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/tidemark-dev/tidemark/libs/kube"
)

// FingerprintPath is where `tidemark up` says, without a token, which cluster it serves.
const FingerprintPath = "/cluster"

// Fingerprint tells clusters apart without giving their addresses away. The certificate authority
// counts too, since clusters behind tunnels and proxies often share an address.
func Fingerprint(client *kube.Client) string {
	config := rest.CopyConfig(client.Config)
	_ = rest.LoadTLSFiles(config) // Building the client has read them already.
	digest := sha256.Sum256([]byte(strings.TrimRight(config.Host, "/") + "\n" + config.ServerName + "\n" + strings.TrimSpace(string(config.CAData))))
	return hex.EncodeToString(digest[:16])
}

// serves sends no token, since it is not yet known who listens.
func serves(ctx context.Context, url, fingerprint string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+FingerprintPath, nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	said, err := io.ReadAll(io.LimitReader(response.Body, 256))
	return err == nil && strings.TrimSpace(string(said)) == fingerprint
}
