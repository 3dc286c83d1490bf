package workload

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

var (
	decimalComma = regexp.MustCompile(`^\d+,\d+$`)
	// thousands could be read either way, so it is refused.
	thousands = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	zeros     = regexp.MustCompile(`\.0+$`)
)

// row reads one line's cells. After the first bad one it goes on with zeros.
type row struct {
	*table
	cells    []string
	scenario *scenario.Scenario
	dated    bool
	err      error
}

func (r *row) text(column string) string {
	if at, has := r.columns[column]; has && at < len(r.cells) {
		return strings.TrimSpace(r.cells[at])
	}
	return ""
}

// name copies a cell, which would else keep its whole row in memory.
func (r *row) name(column string) string { return strings.Clone(r.text(column)) }

func (r *row) refuse(column, fix string) {
	if r.err == nil {
		r.err = fmt.Errorf("%s cannot be %s: %s", cmp.Or(r.scenario.Workload.Columns[column], column), wording.Quote(r.text(column)), fix)
	}
}

// number returns a cell with a decimal point, where the file's locale has a comma.
func (r *row) number(column string) string {
	text := r.text(column)
	if thousands.MatchString(text) && (r.delimiter == ";" || strings.Contains(text, ",")) {
		r.refuse(column, "write it without a separator of thousands, or with other than three decimals")
	}
	if decimalComma.MatchString(text) {
		text = strings.Replace(text, ",", ".", 1)
	}
	return zeros.ReplaceAllString(text, "")
}

func (r *row) checkWidth() {
	if len(r.cells) <= r.width || strings.TrimSpace(strings.Join(r.cells[r.width:], "")) == "" {
		return
	}
	fix := fmt.Sprintf("quote a cell that holds %q", r.delimiter)
	if r.fromSacct {
		fix = "sacct quotes nothing, so export with a --delimiter that no cell holds"
	}
	r.err = fmt.Errorf("the row has %d cells and the header %d: %s", len(r.cells), r.width, fix)
}

func (r *row) job() Job {
	r.checkWidth()
	job := r.identity()
	job.Requests = r.requests()
	job.Arrives, r.dated = r.time("arrival")
	job.Runs = r.runs(job.Arrives)
	return job
}

// identity is all of a job but its size and its times.
func (r *row) identity() Job {
	job := Job{
		Name: cmp.Or(r.name("name"), "job"), Namespace: cmp.Or(r.name("namespace"), "default"), User: r.name("user"), Pool: r.name("pool"),
		Queue: strings.ToLower(r.name("queue")), Notebook: r.text("idle") != "", GangName: r.name("gang"),
	}
	if r.fromSacct {
		job.Queue = strings.TrimSuffix(job.Queue, "+")
	}
	if job.Notebook {
		job.Lingers = r.duration("idle")
	}
	if job.Notebook && job.GangName != "" {
		r.refuse("gang", "a notebook is in no gang, so leave this or idle empty")
	}
	if job.Queue != "" {
		job.Queue = queuepath.Full(job.Queue)
	}
	if job.Queue != "" && !queuepath.AreNames(job.Queue) {
		r.refuse("queue", "each level has "+queuepath.NameRule)
	}
	if job.Pool != "" && !slices.Contains(r.scenario.PoolNames(), job.Pool) {
		r.refuse("pool", "the scenario has "+strings.Join(r.scenario.PoolNames(), ", "))
	}
	priority, err := strconv.ParseInt(cmp.Or(r.number("priority"), "0"), 10, 32)
	job.Priority = int32(priority)
	if err != nil {
		r.refuse("priority", "write a whole number")
	}
	return job
}

func (r *row) runs(arrives time.Time) time.Duration {
	if r.text("duration") != "" || !r.has("end") {
		return r.duration("duration")
	}
	if r.text("end") == "" {
		return Forever
	}
	start, startDated := arrives, r.dated
	if r.text("start") != "" {
		start, startDated = r.time("start")
	}
	end, endDated := r.time("end")
	if end.Before(start) || endDated != startDated {
		r.refuse("end", "write a time from the pod's start on, in the same form")
	}
	return min(end.Sub(start), Forever)
}

func (r *row) requests() resources.List {
	amounts := map[string]int64{}
	for _, c := range []struct{ column, resource string }{
		{"cpu", resources.CPU}, {"cpu_milli", resources.CPU}, {"memory", resources.Memory}, {"memory_mib", resources.Memory}, {"gpu", cluster.DefaultGPU},
	} {
		if value := r.request(c.column, c.resource); value > 0 {
			amounts[c.resource] = value
		}
	}
	if r.text("cpu")+r.text("cpu_milli") == "" {
		r.refuse("cpu", "write a quantity such as 2 or 500m")
	}
	return resources.FromValues(amounts)
}

// request returns the value of one column's amount, which is zero for an empty cell.
func (r *row) request(column, resource string) int64 {
	if r.text(column) == "" {
		return 0
	}
	text := r.quantity(column)
	amount, err := config.ParseAmount(resource, text)
	switch {
	case err != nil && resource == resources.Memory && plainNumber.MatchString(text):
		r.refuse(column, err.Error()+r.orState("units: {memory: Mi}"))
	case err != nil:
		r.refuse(column, err.Error())
	case amount.Value > resources.MaxRequest:
		r.refuse(column, "no pod may request so much; check its unit")
	default:
		return amount.Value
	}
	return 0
}
