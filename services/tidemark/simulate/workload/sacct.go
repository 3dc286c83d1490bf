package workload

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

const (
	sacctCommand = "sacct --allusers --allocations --duplicates --parsable2 --format JobID,User,Account,Partition,State,Submit,Start,End,Elapsed,AllocTRES"
	wholeDates   = "export whole dates, with SLURM_TIME_FORMAT=standard"
)

// sacctSources lists, for each standard column, the columns that may give it: what the scenario maps to it, and then Slurm's fields.
// The first with a value does.
var sacctSources = map[string][]string{
	"name":     {"name", "JobID", "JobIDRaw", "JobName"},
	"arrival":  {"arrival", "Submit", "Eligible", "Start"},
	"duration": {"duration", "ElapsedRaw", "Elapsed"},
	"id":       {"JobID", "JobIDRaw"},
	"nodes":    {"AllocTRES", "NNodes", "AllocNodes", "ReqNodes", "ReqTRES"},
	"cpu":      {"cpu", "cpu_milli", "AllocTRES", "AllocCPUS", "NCPUS", "ReqCPUS", "ReqTRES"},
	"memory":   {"memory", "memory_mib", "AllocTRES", "ReqMem", "ReqTRES"},
	"gpu":      {"gpu", "AllocTRES", "AllocGRES", "ReqTRES", "ReqGRES"},
}

var (
	// stepID matches 7.batch, 7_3.0 and 7+1.extern. 7_3 is a task of an array and 7+1 a component, and those are jobs.
	stepID      = regexp.MustCompile(`^\w+(\+\d+)?\.`)
	componentID = regexp.MustCompile(`^(\d+)\+\d+$`)
	// missingWords are Slurm's, in lower case and as far as its tables show them.
	missingWords = []string{"", "unknown", "none", "n/a", "invalid", "unlimited", "partition_limit", "partition+"}
)

func isMissing(cell string) bool {
	return slices.ContainsFunc(missingWords, func(word string) bool { return strings.EqualFold(word, cell) })
}

// isCut reports whether a table's column was too narrow for a cell.
func isCut(cell string) bool { return strings.HasSuffix(cell, "+") }

// findFields adds Slurm's fields to the columns, under their own names.
func (t *table) findFields(renamed map[string]string) error {
	if renamed["priority"] == "" {
		// Slurm's only orders its queue. A pod's would preempt.
		delete(t.columns, "priority")
	}
	if fold(renamed["duration"]) == "timelimitraw" {
		t.units["duration"] = cmp.Or(t.units["duration"], "m")
	}
	for i, cell := range t.header {
		if field := fieldOf(cell, sacctFields); field != "" && !t.has(field) {
			t.columns[field] = i
		}
	}
	var lacks string
	switch {
	case t.firstColumn("arrival") == "":
		lacks = "Submit"
	case t.firstColumn("duration") == "" && (!t.has("start") || !t.has("end")):
		lacks = "Elapsed, nor Start and End"
	case t.firstColumn("cpu") == "":
		lacks = "AllocTRES, nor NCPUS"
	default:
		return nil
	}
	return fmt.Errorf("this output of sacct has no %s: export it with `%s`", lacks, sacctCommand)
}

// firstColumn returns the first of the table's columns that may give a standard one, or nothing.
func (t *table) firstColumn(standard string) string {
	if at := slices.IndexFunc(sacctSources[standard], t.has); at >= 0 {
		return sacctSources[standard][at]
	}
	return ""
}

// first returns the column that gives a standard one in this row, or nothing.
func (r *row) first(standard string) string {
	for _, column := range sacctSources[standard] {
		if !isMissing(r.text(column)) {
			return column
		}
	}
	return ""
}

// isStep goes by the ID. Where that is absent or cut short, a step is known by its name, or by having no user and no partition.
func (r *row) isStep() (step, sure bool) {
	for _, column := range sacctSources["id"] {
		if id := r.text(column); stepID.MatchString(id) || id != "" && !isCut(id) {
			return stepID.MatchString(id), true
		}
	}
	for i, header := range r.header {
		if fieldOf(header, []string{"User", "Partition"}) != "" {
			return i >= len(r.cells) || strings.TrimSpace(r.cells[i]) == "", true
		}
	}
	step = r.text("JobName") == "batch" || r.text("JobName") == "extern"
	return step, step
}

// neverStarted tells a job that still waits, or was cancelled while it did.
func (r *row) neverStarted() bool {
	state := strings.ToUpper(r.text("State"))
	if strings.HasPrefix(state, "PENDING") || r.text("start") != "" && isMissing(r.text("start")) || strings.HasPrefix(r.text("NodeList"), "None") {
		return true
	}
	elapsed := cmp.Or(r.text("ElapsedRaw"), r.text("Elapsed"))
	instant := elapsed != "" && strings.Trim(elapsed, "0:.") == "" || elapsed == "" && r.text("start") != "" && r.text("start") == r.text("end")
	return instant && !strings.HasPrefix(state, "COMPLETED") && !strings.HasPrefix(state, "FAILED")
}

// date is time for a cell of sacct's, whose clock without a day is no duration.
func (r *row) date(column string) (time.Time, bool) {
	if startsWithClock.MatchString(r.text(column)) {
		r.refuse(column, wholeDates)
	}
	return r.time(column)
}

// slurmJob is one run of a job, with what it had on all of its nodes together.
type slurmJob struct {
	Job
	allotment
	// A job that is running and has no Elapsed has run from started to the export.
	running, untimed bool
	started          time.Time
}

// runID tells the runs of one job apart, and finds a row that two exports both have.
type runID struct{ cluster, job, submit, start string }

// sacctReader gathers the rows of sacct's output.
type sacctReader struct {
	taken  []slurmJob
	places map[runID]int
	// latest is the last time that the file tells of.
	latest time.Time
	counts [noteCount]int
}

// What a sacctReader counts.
const (
	steps = iota
	unstarted
	timeless
	repeats
	unsure
	running
	unsubmitted
	memoryless
	cutNames
	substituted
	noteCount
)

var sacctNotes = [noteCount]string{
	steps:       "rows that are steps of a job, and are left out",
	unstarted:   "jobs that never started, and are left out",
	timeless:    "jobs that have no run time, and are left out",
	repeats:     "rows that repeat another, and are left out",
	unsure:      "rows that are taken for jobs but may be steps, which only JobID or --allocations would tell",
	running:     "jobs that were still running, and are played as far as they had come",
	unsubmitted: "jobs that have no Submit or Eligible, and arrive at their Start",
	memoryless:  "jobs that have no amount of memory, and request none",
	cutNames:    "jobs whose user, queue or namespace is cut short by +, so that two may count as one",
	substituted: "jobs that have no value in a column that workload.columns names, and take it from Slurm's own fields",
}

func (s *sacctReader) count(note int, applies bool) {
	if applies {
		s.counts[note]++
	}
}

// take reports whether the row gave a job.
func (s *sacctReader) take(r *row) bool {
	if r.checkWidth(); r.err != nil {
		return false
	}
	step, sure := r.isStep()
	switch {
	case step:
		s.counts[steps]++
		return false
	case !sure && r.first("id") != "":
		r.refuse(r.firstColumn("id"), "it is cut short, and may be a step's; export with --parsable2")
		return false
	case r.neverStarted():
		s.counts[unstarted]++
		return false
	}
	a, timed := s.read(r)
	if s.count(timeless, !timed); !timed || r.err != nil {
		return false
	}
	if s.replaces(r, a) {
		s.counts[repeats]++
		return true
	}
	s.count(unsure, !sure)
	s.count(unsubmitted, r.first("arrival") == "Start")
	s.count(memoryless, a.memory == 0)
	s.count(cutNames, isCut(r.text("user")) || isCut(r.text("queue")) || isCut(r.text("namespace")))
	s.count(substituted, slices.ContainsFunc([]string{"arrival", "duration", "cpu", "memory"}, func(column string) bool {
		return r.has(column) && isMissing(r.text(column))
	}))
	s.taken = append(s.taken, a)
	return true
}

func (s *sacctReader) read(r *row) (a slurmJob, timed bool) {
	a.Job = r.identity()
	a.Name = cmp.Or(r.name(r.first("name")), a.Name)
	arrival := r.first("arrival")
	if arrival == "" {
		r.refuse(r.firstColumn("arrival"), "write when the job was submitted, or remove the row")
	}
	a.Arrives, r.dated = r.date(arrival)
	a.started = a.Arrives
	if !isMissing(r.text("start")) {
		a.started, _ = r.date("start")
	}
	a.running = strings.HasPrefix(strings.ToUpper(r.text("State")), "RUNNING") || strings.EqualFold(r.text("end"), "Unknown")
	switch duration := r.first("duration"); {
	case duration != "":
		a.Runs = r.duration(duration)
	case isMissing(r.text("start")):
		return a, false
	case !isMissing(r.text("end")):
		end, _ := r.date("end")
		if a.Runs = min(end.Sub(a.started), Forever); a.Runs < 0 {
			return a, false
		}
	case a.running:
		a.untimed = true
	default:
		return a, false
	}
	if end := a.started.Add(a.Runs); end.After(s.latest) {
		s.latest = end
	}
	a.allotment = r.allotment()
	if a.nodes > cluster.MaxGangSize {
		r.refuse(r.first("nodes"), fmt.Sprintf("a job is played as a gang, which has at most %d members", cluster.MaxGangSize))
	}
	if component := componentID.FindStringSubmatch(r.text("JobID")); component != nil && a.GangName == "" {
		a.GangName = unwritable + strings.Join([]string{r.text("Cluster"), component[1], r.text(arrival)}, "/")
	}
	return a, true
}

// replaces reports whether an earlier row is of the same run. It keeps the one that saw more of it.
func (s *sacctReader) replaces(r *row, a slurmJob) bool {
	job := cmp.Or(r.name("JobIDRaw"), r.name("JobID"))
	if job == "" || isCut(job) {
		return false
	}
	id := runID{r.name("Cluster"), job, r.name(r.first("arrival")), r.name("start")}
	if at, seen := s.places[id]; seen {
		if earlier := &s.taken[at]; earlier.Runs == a.Runs || earlier.running || a.running {
			if earlier.running && (!a.running || a.Runs > earlier.Runs) {
				*earlier = a
			}
			return true
		}
	}
	s.places[id] = len(s.taken)
	return false
}

// jobs gives each run a pod for each of its nodes.
func (s *sacctReader) jobs(file string, warn func(string)) ([]Job, error) {
	pods := 0
	for _, a := range s.taken {
		s.count(running, a.running)
		pods += int(a.nodes)
	}
	if pods > maxJobs {
		return nil, fmt.Errorf("%s: with a pod for each node of a job, the file has more than %d pods: keep a shorter period", file, maxJobs)
	}
	for note, count := range s.counts {
		if count > 0 {
			warn(fmt.Sprintf("%s: %s: %d", file, sacctNotes[note], count))
		}
	}
	jobs := make([]Job, 0, pods)
	for i, a := range s.taken {
		if a.untimed {
			a.Runs = min(s.latest.Sub(a.started), Forever)
		}
		if a.nodes > 1 && a.GangName == "" {
			a.GangName = fmt.Sprint(unwritable, "row ", i)
		}
		for node := range a.nodes {
			a.Requests = a.share(node)
			jobs = append(jobs, a.Job)
		}
	}
	return jobs, nil
}
