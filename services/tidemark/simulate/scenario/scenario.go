// Package scenario reads what `tidemark simulate` is to play: a cloud, a configuration and a workload.
package scenario

import (
	"time"

	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming/forecast"
)

// Scenario is the file, with defaults filled in. The tags are those of package yamlfile.
type Scenario struct {
	FormatVersion int           `key:"formatVersion" default:"1" min:"1"`
	Seed          int           `key:"seed" default:"1"`
	FirstDay      string        `key:"start"`
	Timezone      string        `key:"timezone" longest:"64" default:"UTC"`
	WarmUp        time.Duration `key:"warmUp"`
	Duration      time.Duration `key:"duration" default:"168h" min:"1s"`
	Target        Target        `key:"target"`

	// Configuration is production's, over which Pools, Queues and Tidemark are laid. Feeds names a saved copy of each calendar that is a URL.
	Configuration Paths             `key:"configuration" most:"2"`
	Feeds         map[string]string `key:"feeds"`

	Autoscaler Autoscaler                           `key:"autoscaler"`
	Pools      []Pool                               `key:"pools" most:"1000"`
	Queues     yamlfile.WithTree[config.QueuesSpec] `key:"queues"`
	Tidemark   yamlfile.WithTree[config.Settings]   `key:"tidemark"`
	// Placeholders is what the baseline keeps of each buffer, by its name.
	Placeholders map[string]int `key:"fixedPlaceholders"`
	Workload     Workload       `key:"workload"`
	History      History        `key:"history"`
	// Observed is nil unless the scenario was recorded.
	Observed *Observed `key:"observed"`

	// Calendars holds those that its buffers name, by their keys.
	Calendars map[string]config.CalendarFile
	// Start is the first midnight, in the scenario's zone.
	Start time.Time
	// Imported is what History comes to, once package workload has read it.
	Imported forecast.Histories
}

// Target is the share of pods that should start within a time.
type Target struct {
	Within time.Duration `key:"within" default:"5s"`
	Share  float64       `key:"share" default:"0.95"`
}

// Autoscaler holds the settings of the modelled autoscaler.
type Autoscaler struct {
	Kind           cloudmodel.Kind `key:"kind" default:"cluster-autoscaler" oneOf:"cluster-autoscaler karpenter"`
	ScanInterval   time.Duration   `key:"scanInterval" default:"10s" min:"100ms"`
	ScaleDownDelay time.Duration   `key:"scaleDownDelay" default:"10m"`
	Utilization    float64         `key:"utilization" default:"0.5"`
}

// Pool is a group of like nodes.
type Pool struct {
	Name        string         `key:"name" required:"true" is:"dnsLabel"`
	Allocatable resources.List `key:"allocatable"`
	// Overhead is what a machine has beyond Allocatable, whatever its size.
	Overhead   resources.List    `key:"overhead"`
	NodeLabels map[string]string `key:"labels" is:"labelValue"`
	Taints     []corev1.Taint    `key:"taints" most:"10000"`
	// Nodes is how many are there at the start.
	Nodes    int           `key:"nodes"`
	Min      int           `key:"min"`
	Max      int           `key:"max" default:"1000"`
	Price    float64       `key:"pricePerHour" default:"1"`
	BootTime time.Duration `key:"bootTime" default:"5m"`
	PullTime time.Duration `key:"pullTime"`
	// RestartTime is above zero where nodes are stopped and not deleted.
	RestartTime time.Duration `key:"restartTime"`
}

// Workload is generated, read from a file, or both.
type Workload struct {
	Classes     []People  `key:"classes" most:"1000"`
	OfficeHours []People  `key:"officeHours" most:"1000"`
	Batches     []Batch   `key:"batches" most:"1000"`
	Rollouts    []Rollout `key:"rollouts" most:"1000"`
	// Holidays are days without classes and office hours.
	Holidays []string `key:"holidays" most:"1000"`

	File string `key:"file"`
	// Columns gives a CSV's own header for each of the standard ones that it lacks.
	Columns map[string]string `key:"columns"`
	// Units gives the unit of the plain numbers in a standard column.
	Units     map[string]string `key:"units"`
	DateOrder DateOrder         `key:"dateOrder" oneOf:"dmy mdy ymd"`
	// Skip drops the beginning of the file.
	Skip time.Duration `key:"skip"`

	Gangs Gangs `key:"gangs"`
}

// Gangs is how jobs of several pods behave, and which of a file's pods become such jobs.
type Gangs struct {
	// GiveUpAfter is how long a job stays partly bound before it replaces all its pods, or zero for ever.
	GiveUpAfter time.Duration `key:"giveUpAfter"`
	// Share of the file's pods with accelerators are each copied to one of Sizes, but to no more than MostDevices in all.
	Share       float64 `key:"share"`
	Sizes       []int   `key:"sizes" most:"100"`
	MostDevices int     `key:"mostGpus"`
}

// Source is what every generator has: when it fires, and what its pods are like.
type Source struct {
	Name      string         `key:"name" required:"true" is:"dnsLabel"`
	Cron      string         `key:"cron" longest:"1024" required:"true"`
	Shift     time.Duration  `key:"shift"`
	Requests  resources.List `key:"requests" required:"true"`
	Pool      string         `key:"pool"`
	Queue     string         `key:"queue" is:"queuePath"`
	Namespace string         `key:"namespace" default:"default" is:"dnsLabel"`
	Priority  int            `key:"priority"`

	Schedule cron.Schedule
	// Place reads like "class.yaml:7:5".
	Place string
}

// People start notebooks.
type People struct {
	Source
	Users      int           `key:"users" required:"true" min:"1"`
	Attendance float64       `key:"attendance" default:"0.8"`
	Over       time.Duration `key:"over" required:"true"`
	Stay       time.Duration `key:"stay" required:"true" min:"1s"`
	// Forgotten is the share that never stops its notebook, and Computing the share of those whose kernel works on.
	Forgotten float64 `key:"forgotten" default:"0.3"`
	Computing float64 `key:"computing" default:"0.1"`
}

// Batch is a burst of jobs.
type Batch struct {
	Source
	Jobs int `key:"jobs" required:"true" min:"1"`
	// Members above 1 makes each job a gang of so many pods.
	Members int           `key:"members" default:"1" min:"1"`
	Over    time.Duration `key:"over"`
	RunFor  time.Duration `key:"runFor" required:"true" min:"1s"`
}

// Rollout is a Deployment that runs from the start, and whose pods are all replaced each time.
type Rollout struct {
	Source
	Replicas int `key:"replicas" default:"1" min:"1"`
	// WarmAhead is how long before each rollout `tidemark warm` is run, if it is.
	WarmAhead time.Duration `key:"warmAhead"`
}

// Measured is when counting begins.
func (s *Scenario) Measured() time.Time { return s.Start.Add(s.WarmUp) }

// End is when the play stops.
func (s *Scenario) End() time.Time { return s.Measured().Add(s.Duration) }
