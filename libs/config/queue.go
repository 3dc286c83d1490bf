package config

import (
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Queue is a configured queue.
type Queue struct {
	// Path is in lower case, as in "root.students".
	Path string
	// Leaf is true if the queue takes pods, and false if it takes only queues.
	Leaf bool
	// FromObject is true if a Queue object declares it. It is then a Leaf even if it has children.
	FromObject bool
	Allowance
	// Access joins the queue's own submitacl and adminacl.
	Access ACL
	Limits []Limit
	// Template is for dynamic leaves under the queue. It is nil if the queue has none of its own.
	Template *Allowance
	Children []*Queue
}

// Allowance is what a queue, or a child template, is given. An amount that is not set is nil or 0.
type Allowance struct {
	Guaranteed      resources.List
	Max             resources.List
	MaxApplications int64
	Properties      Properties
}

type queueSpec struct {
	Name   string `key:"name" required:"true" doc:"The queue's name. Case is ignored."`
	Parent bool   `key:"parent" default:"false" doc:"Take queues instead of pods, even with no children configured."`
	allowanceSpec
	SubmitACL string        `key:"submitacl" doc:"Who may use this queue and those under it: \"user1,user2 group1,group2\", or \"*\"."`
	AdminACL  string        `key:"adminacl" doc:"Admits pods just as submitacl does."`
	Limits    []limitSpec   `key:"limits" doc:"Limits for users and groups in this queue and those under it."`
	Template  allowanceSpec `key:"childtemplate" doc:"The settings of leaves that placement rules create under this queue."`
	Queues    []queueSpec   `key:"queues" doc:"The queue's children."`

	access ACL
}

type allowanceSpec struct {
	Resources       resourcesSpec     `key:"resources" ifNull:"warning" doc:"The guaranteed and the greatest usage."`
	MaxApplications int64             `key:"maxapplications" doc:"The most applications that may run at once. If absent, no limit."`
	Properties      map[string]string `key:"properties" doc:"Policies for ordering, priority and preemption."`
}

type resourcesSpec struct {
	Guaranteed quota `key:"guaranteed" doc:"What the queue may take back by preemption."`
	Max        quota `key:"max" ifNull:"mistake" doc:"The most that the queue may use. 0 forbids a resource."`
}

func (q *queueSpec) isLeaf() bool { return !q.Parent && len(q.Queues) == 0 }

func (q *queueSpec) check(d *decoder) {
	q.allowanceSpec.check(d)
	if q.Name != "" && !queuepath.IsName(q.Name) {
		d.ErrorAt(d.At(&q.Name), "a queue cannot be named %s", wording.Quote(q.Name)).Advise("use %s, and nest queues instead of writing a path", queuepath.NameRule)
	}
	q.checkChildNames(d)
	d.readACL(&q.SubmitACL, &q.access)
	d.readACL(&q.AdminACL, &q.access)
}

func (q *queueSpec) checkChildNames(d *decoder) {
	seen := names{}
	for i := range q.Queues {
		seen.checkUnique(d, "queue", &q.Queues[i].Name)
	}
}

func (a *allowanceSpec) check(d *decoder) {
	d.checkApplications(&a.MaxApplications)
	d.checkProperties(&a.Properties)
}

func (a *allowanceSpec) isEmpty() bool {
	return a.MaxApplications == 0 && len(a.Properties)+len(a.Resources.Guaranteed)+len(a.Resources.Max) == 0
}

func (q *queueSpec) admitsAnyone() bool {
	return q.access.Everyone || len(q.access.Users)+len(q.access.Groups) > 0 ||
		slices.ContainsFunc(q.Queues, func(child queueSpec) bool { return child.admitsAnyone() })
}

// eachQuota visits every maximum and guarantee in the subtree.
func (q *queueSpec) eachQuota(visit func(*quota)) {
	for _, amounts := range []*resourcesSpec{&q.Resources, &q.Template.Resources} {
		visit(&amounts.Guaranteed)
		visit(&amounts.Max)
	}
	for i := range q.Limits {
		visit(&q.Limits[i].Max)
	}
	for i := range q.Queues {
		q.Queues[i].eachQuota(visit)
	}
}

func (q *queueSpec) resolve(parent *Queue) *Queue {
	queue := &Queue{Path: queuepath.Root, Leaf: q.isLeaf(), Access: q.access}
	inherited := DefaultProperties()
	if parent != nil {
		queue.Path = parent.Path + "." + pathName(q.Name)
		inherited = parent.Properties.inheritable()
	}
	queue.Allowance = q.allowance(inherited)
	if !q.Template.isEmpty() {
		queue.Template = new(q.Template.allowance(DefaultProperties()))
	}
	for _, limit := range q.Limits {
		queue.Limits = append(queue.Limits, limit.resolve())
	}
	for i := range q.Queues {
		queue.Children = append(queue.Children, q.Queues[i].resolve(queue))
	}
	return queue
}

// pathName is a queue's name within a path. Paths appear in messages, so a refused name is quoted.
func pathName(name string) string {
	if queuepath.IsName(name) {
		return strings.ToLower(name)
	}
	return wording.Quote(name)
}

func (a *allowanceSpec) allowance(inherited Properties) Allowance {
	return Allowance{
		Guaranteed:      a.Resources.Guaranteed.unlessAllZero().kubernetes(),
		Max:             a.Resources.Max.kubernetes(),
		MaxApplications: a.MaxApplications,
		Properties:      inherited.with(a.Properties),
	}
}

// index records for each path in the subtree whether it is a leaf.
func (q *Queue) index(leaves map[string]bool) {
	leaves[q.Path] = q.Leaf
	for _, child := range q.Children {
		child.index(leaves)
	}
}
