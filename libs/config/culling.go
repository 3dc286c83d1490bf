package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Culling says which idle notebook servers are stopped.
type Culling struct {
	Hubs []Hub `key:"hubs" most:"1000" doc:"JupyterHubs whose idle servers are stopped."`
	// Notebooks is nil where Notebook objects are left alone.
	Notebooks *Notebooks `key:"notebooks" doc:"Stop idle Kubeflow and OpenShift AI Notebook objects."`
}

// Policies returns that of each hub, and that of the Notebook objects.
func (c *Culling) Policies() (policies []*CullPolicy) {
	for i := range c.Hubs {
		policies = append(policies, &c.Hubs[i].CullPolicy)
	}
	if c.Notebooks != nil {
		policies = append(policies, &c.Notebooks.CullPolicy)
	}
	return policies
}

// Notebooks says which Notebook objects are culled, and how. An empty condition takes all.
type Notebooks struct {
	Namespaces   []string          `key:"namespaces" is:"dnsLabel" doc:"Only Notebook objects in these namespaces."`
	NodeSelector map[string]string `key:"nodeSelector" is:"labelValue" doc:"Only Notebook objects that run on nodes with these labels."`
	CullPolicy
}

// Hub is a JupyterHub. It has either TokenEnv or TokenFile, and its URLs end without a slash.
type Hub struct {
	URL       string `key:"url" longest:"512" required:"true" is:"url" doc:"The hub's API, such as http://hub.jhub:8081/hub/api."`
	TokenEnv  string `key:"tokenEnv" longest:"4096" is:"envName" doc:"The environment variable that holds the API token. JUPYTERHUB_API_TOKEN if there is no tokenFile either."`
	TokenFile string `key:"tokenFile" longest:"4096" doc:"The file that holds the API token."`
	Namespace string `key:"namespace" is:"dnsLabel" doc:"The namespace of the servers' pods."`
	ProxyURL  string `key:"proxyUrl" longest:"512" is:"url" doc:"Where kernels are probed if not at the pod's IP. If absent, the origin of url."`
	CAFile    string `key:"caFile" longest:"4096" doc:"Further certificate authorities to trust, as PEM."`
	CertFile  string `key:"certFile" longest:"4096" doc:"A client certificate, for a hub with internal TLS."`
	KeyFile   string `key:"keyFile" longest:"4096" doc:"The key of certFile."`

	RemoveNamedServers bool `key:"removeNamedServers" default:"false" doc:"Delete named servers that have been idle for removeAfter, and with them their storage."`
	RemoveUsers        bool `key:"removeUsers" default:"false" doc:"Delete users who have been idle for removeAfter and are no admins, and with them their storage."`
	// RemoveAfter is 0 where there is none.
	RemoveAfter time.Duration `key:"removeAfter" min:"1s" doc:"How long a user or a named server may be idle before it is removed. Without it, nothing is."`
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
	PressureTimeout time.Duration  `key:"pressureTimeout" doc:"A shorter timeout, for when stopping the server admits a waiting pod or empties a node."`
	Every           time.Duration  `key:"every" default:"1m" min:"100ms" doc:"How often servers are checked."`
	Activity        Activity       `key:"activity" default:"hub" oneOf:"hub kernels" doc:"With kernels, an open tab alone is not activity."`
	KeepBusy        *time.Duration `key:"keepBusy" doc:"How long work that is not measured, or cannot be seen, keeps a server. If absent, there is no limit."`
	DryRun          bool           `key:"dryRun" default:"false" doc:"Report what would be stopped, and stop nothing."`
	// MaxAge is 0 where there is none.
	MaxAge time.Duration `key:"maxAge" doc:"Stop a server at this age, even if it is working."`
	// GPUTimeout is 0 where there is none.
	GPUTimeout  time.Duration  `key:"gpuTimeout" doc:"Stop a server that has not used its GPUs, and has shown no other work, for this long. It needs gpuUse."`
	KeepRunning KeepRunning    `key:"keepRunning" doc:"How far a user may put off a stop that they are warned of."`
	BusyCPU     *float64       `key:"busyCpu" doc:"A pod that uses more cores than this is busy; 0 turns measuring off. If absent, 0.1 wherever there is a metrics API."`
	WarnBefore  time.Duration  `key:"warnBefore" default:"10m" doc:"How long ahead every stop is announced, up to half of the limit that applies."`
	MaxStops    int            `key:"maxStops" default:"100" min:"1" doc:"The most servers to stop in one pass."`
	Concurrency int            `key:"concurrency" default:"10" min:"1" doc:"The most requests in flight."`
	Overrides   []CullOverride `key:"overrides" most:"5000" doc:"Other limits for some servers. The first that matches applies."`
	Exempt      CullExemption  `key:"exempt" doc:"Servers that are never stopped."`
}

// KeepRunning limits the button of that name in JupyterLab.
type KeepRunning struct {
	// For is 0 where it is the limit that was reached.
	For   time.Duration `key:"for" min:"1s" doc:"How long one press puts the stop off. If absent, by the limit that was reached."`
	Times int           `key:"times" default:"3" doc:"How often it may be pressed in one run of a server; 0 hides it."`
}

// CullOverride replaces the limits that it sets, for the servers that meet all of its conditions.
type CullOverride struct {
	Queue string `key:"queue" longest:"4096" is:"queuePath" doc:"Matches pods that are charged to this queue or one below it."`
	Group string `key:"group" doc:"Matches members of this group, at the hub or as the pod is charged."`
	GPU   *bool  `key:"gpu" doc:"Matches pods that hold a GPU or another accelerator, or with false those that do not."`

	From     string `key:"from" doc:"Matches from the start of this day, such as 2027-05-10."`
	Until    string `key:"until" doc:"Matches until the end of this day."`
	Timezone string `key:"timezone" longest:"64" default:"UTC" doc:"The IANA time zone of from and until."`

	Timeout         *time.Duration `key:"timeout" min:"1s" doc:"Replaces timeout."`
	PressureTimeout *time.Duration `key:"pressureTimeout" doc:"Replaces pressureTimeout; 0s turns it off."`
	MaxAge          *time.Duration `key:"maxAge" doc:"Replaces maxAge; 0s turns it off."`
	GPUTimeout      *time.Duration `key:"gpuTimeout" doc:"Replaces gpuTimeout; 0s turns it off."`
	KeepBusy        *time.Duration `key:"keepBusy" doc:"Replaces keepBusy."`
	RemoveAfter     *time.Duration `key:"removeAfter" min:"1s" doc:"Replaces a hub's removeAfter."`

	// period is in UTC, and zero at an open end.
	period span
}

// InForce reports whether a time is within the override's dates.
func (o *CullOverride) InForce(at time.Time) bool {
	return !at.Before(o.period.start) && (o.period.end.IsZero() || at.Before(o.period.end))
}

// CullExemption names servers by what their owners cannot edit.
type CullExemption struct {
	Users     []string `key:"users" doc:"Users of the hub."`
	Groups    []string `key:"groups" doc:"Groups of the hub. The token needs read:users:groups."`
	Notebooks []string `key:"notebooks" doc:"Notebook objects, as NAMESPACE/NAME or NAMESPACE/*."`
}

// UsesPressure reports whether any server can have a pressureTimeout.
func (p *CullPolicy) UsesPressure() bool {
	return p.PressureTimeout > 0 || slices.ContainsFunc(p.Overrides, func(o CullOverride) bool {
		return o.PressureTimeout != nil && *o.PressureTimeout > 0
	})
}

// UsesGPUs reports whether any server can have a gpuTimeout.
func (p *CullPolicy) UsesGPUs() bool {
	return p.GPUTimeout > 0 || slices.ContainsFunc(p.Overrides, func(o CullOverride) bool { return o.GPUTimeout != nil && *o.GPUTimeout > 0 })
}

// defaultBusyCPU is well above what an idle server with a few kernels uses.
const defaultBusyCPU = 0.1

// CPUThreshold is the number of cores above which a pod is busy, or 0 if CPU is not measured.
func (p *CullPolicy) CPUThreshold() float64 {
	if p.BusyCPU == nil {
		return defaultBusyCPU
	}
	return *p.BusyCPU
}

// WantsCPU reports whether the operator asked for CPU to be measured.
func (p *CullPolicy) WantsCPU() bool { return p.BusyCPU != nil && *p.BusyCPU > 0 }

// NeedsPods reports whether the operator asked for anything that is read from a server's pod.
func (p *CullPolicy) NeedsPods() bool {
	return p.WantsCPU() || slices.ContainsFunc(p.Overrides, func(o CullOverride) bool { return o.Queue != "" || o.GPU != nil })
}

func (c *Culling) check(d *decoder) {
	seen := names{}
	for i := range c.Hubs {
		seen.checkUnique(d, "hub", &c.Hubs[i].URL)
	}
}

func checkGPUTimeouts(d *decoder, culling *Culling, use *GPUUse) {
	if use == nil && slices.ContainsFunc(culling.Policies(), (*CullPolicy).UsesGPUs) {
		d.ErrorAt(d.At(culling), "gpuTimeout needs to know how busy GPUs are").Advise("set gpuUse.prometheus")
	}
}

func (n *Notebooks) check(d *decoder) {
	n.CullPolicy.check(d)
	if len(n.Exempt.Users)+len(n.Exempt.Groups) > 0 {
		d.ErrorAt(d.At(&n.Exempt), "a Notebook's owner can edit its user and groups, so they exempt nothing").Advise("list it under exempt.notebooks")
	}
	for i := range n.Overrides {
		if after := &n.Overrides[i].RemoveAfter; *after != nil {
			d.ErrorAt(d.At(after), "Notebook objects are stopped and never removed").Advise("delete removeAfter")
		}
	}
}

func (h *Hub) check(d *decoder) {
	h.CullPolicy.check(d)
	if h.TokenEnv != "" && h.TokenFile != "" {
		d.ErrorAt(d.At(&h.TokenFile), "tokenEnv and tokenFile are both set").Advise("keep one")
	}
	if (h.CertFile == "") != (h.KeyFile == "") {
		d.ErrorAt(d.At(&h.URL), "certFile and keyFile go together").Advise("give both or neither")
	}
	if len(h.Exempt.Notebooks) > 0 {
		d.ErrorAt(d.At(&h.Exempt.Notebooks), "a hub has no Notebook objects").Advise("use exempt.users, or move this to culling.notebooks")
	}
	if h.Namespace == "" && h.NeedsPods() {
		d.ErrorAt(d.At(&h.URL), "busyCpu and overrides by queue or gpu need the servers' pods").Advise("set the hub's namespace")
	}
	if h.Namespace == "" && h.UsesGPUs() {
		d.ErrorAt(d.At(&h.URL), "gpuTimeout needs the servers' pods").Advise("set the hub's namespace")
	}
	if h.Namespace == "" && h.UsesPressure() {
		d.WarnAt(d.At(&h.URL), "pressureTimeout has no effect without the servers' pods").Advise("set the hub's namespace")
	}
	if removes := h.RemoveUsers || h.RemoveNamedServers; removes && h.RemoveAfter == 0 && d.Sound(&h.RemoveAfter) {
		d.WarnAt(d.At(&h.URL), "removeUsers and removeNamedServers remove nothing without removeAfter").Advise("set it, such as to 2160h for 90 days")
	} else if !removes && h.RemoveAfter > 0 {
		d.WarnAt(d.At(&h.RemoveAfter), "removeAfter has no effect without removeUsers or removeNamedServers").Advise("set one, or delete it")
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
	if p.PressureTimeout >= p.Timeout && d.Sound(&p.Timeout) {
		d.WarnAt(d.At(&p.PressureTimeout), "pressureTimeout has no effect unless it is shorter than timeout (%s)", p.Timeout).Advise("shorten or remove it")
	}
}

func (o *CullOverride) check(d *decoder) {
	if o.Queue == "" && o.Group == "" && o.GPU == nil && o.From == "" && o.Until == "" {
		d.ErrorAt(d.At(o), "an override needs a condition").Advise("give queue, group, gpu or dates")
	}
	zone := cmp.Or(ParseZone(d.Decoder, &o.Timezone), time.UTC)
	midnight := func(day time.Time) time.Time {
		if day.IsZero() {
			return day
		}
		return time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, zone).UTC()
	}
	if o.From != "" {
		o.period.start = midnight(d.parseDay(&o.From, o.From).start)
	}
	if o.Until != "" {
		o.period.end = midnight(d.parseDay(&o.Until, o.Until).end)
		d.checkOrder(&o.Until, o.period)
	}
}

func (e *CullExemption) check(d *decoder) {
	for i, entry := range e.Notebooks {
		namespace, name, _ := strings.Cut(entry, "/")
		if namespace == "" || name == "" || strings.Contains(namespace, "*") || name != "*" && strings.ContainsAny(name, "*/") {
			d.ErrorAt(d.At(&e.Notebooks[i]), "%s names no Notebook", wording.Quote(entry)).Advise("write NAMESPACE/NAME or NAMESPACE/*")
		}
	}
}
