package workload

import (
	"cmp"
	"fmt"
	"math"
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
	clock        = regexp.MustCompile(`^(\d{1,6}):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
	decimalComma = regexp.MustCompile(`^\d+,\d+$`)
	// thousands could be read either way, so it is refused.
	thousands = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	zeros     = regexp.MustCompile(`\.0+$`)
	// namedOffset is how Go ends a time. The offset says it all.
	namedOffset = regexp.MustCompile(`( [+-]\d{4}) [A-Z]{3,5}$`)
	plainDate   = strings.NewReplacer(" UTC", "Z", "T", " ", "/", "-")

	dateLayouts = []string{
		"2006-1-2 15:04:05Z07:00", "2006-1-2 15:04:05Z0700", "2006-1-2 15:04:05Z07", "2006-1-2 15:04:05 Z07:00", "2006-1-2 15:04:05 Z0700",
		"2006-1-2 15:04:05", "2006-1-2 15:04Z07:00", "2006-1-2 15:04", "2006-1-2",
		"2.1.2006 15:04:05", "2.1.2006 15:04", "2 Jan 2006 15:04:05", "2 Jan 2006 15:04",
	}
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
	if thousands.MatchString(text) && (r.Comma == ';' || strings.Contains(text, ",")) {
		r.refuse(column, "write it without a separator of thousands, or with other than three decimals")
	}
	if decimalComma.MatchString(text) {
		text = strings.Replace(text, ",", ".", 1)
	}
	return zeros.ReplaceAllString(text, "")
}

func (r *row) checkWidth() {
	if len(r.cells) > r.width && strings.TrimSpace(strings.Join(r.cells[r.width:], "")) != "" {
		r.err = fmt.Errorf("the row has %d cells and the header %d: quote a cell that holds %q", len(r.cells), r.width, r.Comma)
	}
}

func (r *row) job() Job {
	r.checkWidth()
	job := Job{
		Name: cmp.Or(r.name("name"), "job"), Namespace: cmp.Or(r.name("namespace"), "default"), User: r.name("user"), Pool: r.name("pool"),
		Queue: strings.ToLower(r.name("queue")), Requests: r.requests(), Notebook: r.text("idle") != "", GangName: r.name("gang"),
	}
	job.Arrives, r.dated = r.time("arrival")
	job.Runs = r.runs(job.Arrives)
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
	for _, c := range []struct{ column, resource, unit string }{
		{"cpu", resources.CPU, ""}, {"cpu_milli", resources.CPU, "m"}, {"memory", resources.Memory, ""}, {"memory_mib", resources.Memory, "Mi"}, {"gpu", cluster.DefaultGPU, ""},
	} {
		if r.text(c.column) == "" {
			continue
		}
		if amount, err := config.ParseAmount(c.resource, r.number(c.column)+c.unit); err != nil {
			r.refuse(c.column, err.Error())
		} else if amount.Value > resources.MaxRequest {
			r.refuse(c.column, "no pod may request so much; check its unit")
		} else if amount.Value > 0 {
			amounts[c.resource] = amount.Value
		}
	}
	if r.text("cpu")+r.text("cpu_milli") == "" {
		r.refuse("cpu", "write a quantity such as 2 or 500m")
	}
	return resources.FromValues(amounts)
}

func (r *row) parseDuration(column string) (time.Duration, bool) {
	text := r.number(column)
	if parts := clock.FindStringSubmatch(text); parts != nil {
		text = parts[1] + "h" + parts[2] + "m" + parts[3] + "s"
	}
	duration, err := time.ParseDuration(text)
	if seconds, notNumber := strconv.ParseFloat(text, 64); notNumber == nil && math.Abs(seconds) <= Forever.Seconds() {
		duration, err = time.Duration(seconds*float64(time.Second)), nil
	}
	return duration, err == nil && duration >= 0 && duration <= Forever
}

func (r *row) duration(column string) time.Duration {
	duration, valid := r.parseDuration(column)
	if !valid {
		r.refuse(column, "write seconds, H:MM:SS, or a duration such as 1h30m")
	}
	return duration
}

// couldBeSerialDate reports whether the arrival could be a spreadsheet's number for a day from 2020 to 2050.
func (r *row) couldBeSerialDate() bool {
	days, err := strconv.ParseFloat(r.number("arrival"), 64)
	return err == nil && days >= 43831 && days < 54789
}

// time reads a date, Unix seconds or milliseconds, or a duration since the scenario's start.
func (r *row) time(column string) (at time.Time, dated bool) {
	if offset, valid := r.parseDuration(column); valid {
		return r.scenario.Start.Add(offset), false
	}
	if seconds, err := strconv.ParseFloat(r.number(column), 64); err == nil && seconds > Forever.Seconds() && seconds < 1e10 {
		return time.UnixMilli(int64(seconds * 1000)), true
	} else if err == nil && seconds >= 1e12 && seconds < 1e13 { // as Grafana exports them
		return time.UnixMilli(int64(seconds)), true
	}
	text := plainDate.Replace(namedOffset.ReplaceAllString(r.text(column), "$1"))
	for _, layout := range dateLayouts {
		if at, err := time.ParseInLocation(layout, text, r.scenario.Start.Location()); err == nil && at.Year() > 1970 {
			return at, true
		}
	}
	r.refuse(column, "write seconds since the start, or a date with the year first, such as 2027-01-19 09:30:00")
	return r.scenario.Start, false
}
