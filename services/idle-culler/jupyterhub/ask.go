package jupyterhub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyter"
)

// lentFor outlasts asking directly and then through the proxy.
const lentFor = time.Minute

// ways are the two by which a server is reached. Direct has no Base if there is none round the proxy.
type ways struct {
	direct, proxied jupyter.Endpoint
	proxy           *url.URL
}

func (h *Hub) waysTo(ctx context.Context, server *culling.Server) (to ways, err error) {
	// With a subdomain for each user, the URL has a host. That goes in a header and is never dialled.
	listed, _ := server.Handle.(string)
	address, err := url.Parse(listed)
	if err != nil || !strings.HasPrefix(address.Path, "/") || !addressable(address.Path) {
		return to, errors.New("the hub gives no usable URL for it")
	}
	if to.proxy, err = url.Parse(h.options.ProxyURL); err != nil {
		return to, errors.New("there is no way to reach it")
	}
	to.direct = jupyter.Endpoint{Client: h.client, Host: address.Host}
	if to.direct.Token, err = h.lendToken(ctx, server.ID); err != nil {
		return to, err
	}
	// The path already has the hub's base URL, so only the proxy's origin is wanted.
	path := strings.TrimSuffix(address.EscapedPath(), "/") + "/"
	to.proxied = to.direct
	to.proxied.Base = to.proxy.Scheme + "://" + to.proxy.Host + path
	if origin := h.directOrigin(server); origin != "" {
		to.direct.Base = origin + path
	}
	return to, nil
}

// Ask asks a server about its kernels: directly where it can, else through the proxy if that is allowed.
func (h *Hub) Ask(ctx context.Context, question culling.Question) culling.Answer {
	to, err := h.waysTo(ctx, &question.Server)
	if err == nil && to.direct.Base == "" && !question.MayDisturb {
		err = errors.New("there is no way to reach it")
	}
	if err != nil {
		return culling.Answer{Err: err, Until: time.Now().UTC()}
	}
	if to.direct.Base != "" {
		direct := to.direct.Ask(ctx, question.AskShells)
		// What is no Jupyter server may take any request for a visit.
		direct.Disturbed = errors.Is(direct.Err, jupyter.ErrNoAPI)
		// At a pod's IP something else may answer, while the proxy's own table cannot be wrong.
		if direct.Disturbed && h.targets[question.ID] != "" {
			direct.NoAPI, direct.Err = true, nil
		}
		if direct.Err == nil || direct.Connected || !question.MayDisturb {
			return direct
		}
	}
	answer := to.proxied.Ask(ctx, question.AskShells)
	answer.Disturbed = true
	switch {
	case errors.Is(answer.Err, jupyter.ErrNoAPI) && h.isBehind(ctx, to.proxy):
		answer.NoAPI, answer.Err = true, nil
	case errors.Is(answer.Err, jupyter.ErrWantsHTTPS):
		answer.Err = fmt.Errorf("%w (in place of %s, give the proxy's https:// URL or an address behind its TLS)", answer.Err, to.proxy.Host)
	case answer.Err != nil:
		answer.Err = fmt.Errorf("%w (is %s the hub's proxy?)", answer.Err, to.proxy.Host)
	}
	return answer
}

// isBehind reports whether the hub answers at a proxy. Behind a wrong one, no server has a Jupyter API.
func (h *Hub) isBehind(ctx context.Context, proxy *url.URL) bool {
	api, err := url.Parse(h.options.URL + "/")
	if err != nil {
		return false
	}
	api.Scheme, api.Host = proxy.Scheme, proxy.Host
	ctx, cancel := context.WithTimeout(ctx, h.patience.quiet)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.String(), nil)
	var hub struct{ Version string }
	return err == nil && json.Unmarshal(send(h.client, request, nil, func() {}).body, &hub) == nil && hub.Version != ""
}

// Tell gives a server a bulletin: directly where it can, else through the proxy.
func (h *Hub) Tell(ctx context.Context, bulletin culling.Bulletin) culling.Receipt {
	to, err := h.waysTo(ctx, &bulletin.Server)
	if err != nil {
		h.log.Debug("cannot tell a server of its stop", "user", bulletin.User, "server", bulletin.Name, "error", err)
		return culling.Receipt{Until: time.Now().UTC()}
	}
	if to.direct.Base != "" {
		if direct := to.direct.Tell(ctx, bulletin); direct.Taken || direct.Ignored {
			direct.Disturbed = direct.Ignored
			return direct
		}
	}
	receipt := to.proxied.Tell(ctx, bulletin)
	receipt.Disturbed = true
	return receipt
}

// directOrigin is empty where there is no way round the proxy. Internal TLS names no pod's IP.
func (h *Hub) directOrigin(s *culling.Server) string {
	if origin := jupyter.Origin(s.Pod); origin != "" && h.options.CertFile == "" {
		return origin
	}
	return h.targets[s.ID]
}

// lendToken returns the token to show a server, whose user can read it: a short-lived one of the
// user's own, which opens this server and nothing else.
func (h *Hub) lendToken(ctx context.Context, id culling.ID) (string, error) {
	request := map[string]any{
		// The hub counts the use of a token as its user's activity, unless the note starts like this.
		"note": "Server at " + id.User + "/" + id.Name + ": Tidemark asks whether a kernel is busy", "expires_in": int(lentFor.Seconds()),
		// The hub has no escaping here. It takes all that follows the first "=" for the names.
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
	targets := map[culling.ID]string{}
	err := eachPage(ctx, h, "/proxy", url.Values{}, func(routes map[string]route) {
		for _, r := range routes {
			if target, err := url.Parse(r.Target); err == nil && r.Data.User != "" && (target.Scheme == "http" || target.Scheme == "https") {
				targets[culling.ID{User: r.Data.User, Name: r.Data.Server}] = target.Scheme + "://" + target.Host
			}
		}
	})
	if err != nil {
		h.log.Debug("cannot read the proxy's routes", "error", err)
	}
	return targets
}
