package config

import (
	"net/url"
	"strings"
	"time"
)

// Culling says which idle notebook servers are stopped.
type Culling struct {
	Hubs []Hub `key:"hubs" doc:"JupyterHubs whose idle servers are stopped."`
	// Notebooks is nil where Notebook objects are left alone.
	Notebooks *CullPolicy `key:"notebooks" doc:"Stop idle Kubeflow and OpenShift AI Notebook objects."`
}

// Hub is a JupyterHub. It has either TokenEnv or TokenFile, and its URLs end without a slash.
type Hub struct {
	URL       string `key:"url" required:"true" is:"url" doc:"The hub's API, such as http://hub.jhub:8081/hub/api."`
	TokenEnv  string `key:"tokenEnv" is:"envName" doc:"The environment variable that holds the API token. JUPYTERHUB_API_TOKEN if there is no tokenFile either."`
	TokenFile string `key:"tokenFile" doc:"The file that holds the API token."`
	Namespace string `key:"namespace" is:"dnsLabel" doc:"The namespace of the servers' pods."`
	ProxyURL  string `key:"proxyUrl" is:"url" doc:"Where kernels are probed if not at the pod's IP. If absent, the origin of url."`
	CullPolicy
}

// Activity is what shows that a server is in use.
type Activity string

// The kinds of activity.
const (
	ActivityHub     Activity = "hub"
	ActivityKernels Activity = "kernels"
)

// CullPolicy says when a server counts as idle.
type CullPolicy struct {
	Timeout time.Duration `key:"timeout" default:"1h" min:"1s" doc:"How long a server may be idle."`
	// PressureTimeout is 0 where there is none.
	PressureTimeout time.Duration `key:"pressureTimeout" doc:"A shorter timeout, for when stopping the server admits a waiting pod or empties a node."`
	Every           time.Duration `key:"every" default:"1m" min:"100ms" doc:"How often servers are checked."`
	Activity        Activity      `key:"activity" default:"hub" oneOf:"hub kernels" doc:"With kernels, an open tab alone is not activity."`
	KeepBusy        time.Duration `key:"keepBusy" default:"24h" doc:"How long a busy kernel keeps its server."`
	DryRun          bool          `key:"dryRun" default:"false" doc:"Report what would be stopped, and stop nothing."`
}

func (c *Culling) check(d *decoder) {
	seen := names{}
	for i := range c.Hubs {
		seen.checkUnique(d, "hub", &c.Hubs[i].URL)
	}
}

func (h *Hub) check(d *decoder) {
	h.CullPolicy.check(d)
	if h.TokenEnv != "" && h.TokenFile != "" {
		d.errorAt(d.at(&h.TokenFile), "tokenEnv and tokenFile are both set").fix("keep one")
	}
	if h.TokenEnv == "" && h.TokenFile == "" {
		h.TokenEnv = "JUPYTERHUB_API_TOKEN"
	}
	h.URL, h.ProxyURL = strings.TrimRight(h.URL, "/"), strings.TrimRight(h.ProxyURL, "/")
	if api, err := url.Parse(h.URL); err == nil && h.ProxyURL == "" {
		h.ProxyURL = api.Scheme + "://" + api.Host
	}
}

func (p *CullPolicy) check(d *decoder) {
	if p.PressureTimeout >= p.Timeout && d.sound(&p.Timeout) {
		d.warnAt(d.at(&p.PressureTimeout), "pressureTimeout has no effect unless it is shorter than timeout (%s)", p.Timeout).fix("shorten or remove it")
	}
}
