package jupyterhub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyter"
)

// lentFor outlasts a direct reading and one through the proxy.
const lentFor = time.Minute

// Ask reads a server's kernels: directly where it can, else through the proxy if that is allowed.
func (h *Hub) Ask(ctx context.Context, question culling.Question) (answer culling.Answer) {
	answer.From = time.Now().UTC()
	defer func() { answer.Until = time.Now().UTC() }()

	// With a subdomain for each user, the URL has a host. That goes in a header and is never dialled.
	listed, _ := question.Handle.(string)
	address, err := url.Parse(listed)
	if err != nil || !strings.HasPrefix(address.Path, "/") || !addressable(address.Path) {
		answer.Err = errors.New("the hub gives no usable URL for it")
		return answer
	}
	path := strings.TrimSuffix(address.EscapedPath(), "/") + "/"
	target := jupyter.Server{Client: h.client, Host: address.Host}
	if target.Token, answer.Err = h.tokenFor(ctx, question.ID); answer.Err != nil {
		return answer
	}
	if origin := h.directOrigin(&question.Server); origin != "" {
		target.Base = origin + path
		if answer.Reading, answer.Err = target.Read(ctx); answer.Err == nil || !question.MayDisturb {
			return answer
		}
	}
	// The path already has the hub's base URL, so only the proxy's origin is wanted.
	proxy, err := url.Parse(h.options.ProxyURL)
	if err != nil || !question.MayDisturb {
		answer.Err = errors.New("there is no way to reach it")
		return answer
	}
	target.Base, answer.From, answer.Disturbed = proxy.Scheme+"://"+proxy.Host+path, time.Now().UTC(), true
	if answer.Reading, err = target.Read(ctx); err != nil {
		answer.Err = fmt.Errorf("%w (is %s the hub's proxy?)", err, proxy.Host)
	} else {
		answer.Err = nil
	}
	return answer
}

// directOrigin is empty where there is no way round the proxy. Internal TLS names no pod's IP.
func (h *Hub) directOrigin(s *culling.Server) string {
	if origin := jupyter.Origin(s.Pod); origin != "" && h.options.CertFile == "" {
		return origin
	}
	return h.targets[s.ID]
}

// tokenFor returns the token to show a server, whose user can read it. Where the hub allows, that
// is a short-lived one of the user's own, which opens this server and nothing else.
func (h *Hub) tokenFor(ctx context.Context, id culling.ID) (string, error) {
	if !h.identity.holdsAny("tokens") {
		return h.token()
	}
	request := map[string]any{
		// The hub counts the use of a token as its user's activity, unless the note starts like this.
		"note": "Server at " + id.User + "/" + id.Name + ": Tidemark asks whether a kernel is busy", "expires_in": int(lentFor.Seconds()),
		"scopes": []string{"access:servers!server=" + id.User + "/" + id.Name},
	}
	var lent struct{ Token string }
	if err := h.call(ctx, http.MethodPost, userPath(id.User)+"/tokens", request, &lent); err != nil {
		return "", fmt.Errorf("getting a token for it: %w", err)
	}
	return lent.Token, nil
}

type route struct {
	Target string
	Data   struct {
		User   string
		Server string `json:"server_name"`
	}
}

// readTargets reads the proxy's routing table. Without it, servers are asked through the proxy.
func (h *Hub) readTargets(ctx context.Context) map[culling.ID]string {
	targets, seen := map[culling.ID]string{}, map[string]bool{}
	err := eachPage(ctx, h, "/proxy", url.Values{}, func(routes map[string]route) (fresh int) {
		for spec, r := range routes {
			if !seen[spec] {
				seen[spec] = true
				fresh++
			}
			if target, err := url.Parse(r.Target); err == nil && r.Data.User != "" && (target.Scheme == "http" || target.Scheme == "https") {
				targets[culling.ID{User: r.Data.User, Name: r.Data.Server}] = target.Scheme + "://" + target.Host
			}
		}
		return fresh
	})
	if err != nil {
		h.log.Debug("cannot read the proxy's routes", "error", err)
	}
	return targets
}
