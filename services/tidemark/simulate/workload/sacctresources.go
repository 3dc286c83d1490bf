package workload

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// allotment is what a job had on all of its nodes together. Its memory is in bytes.
type allotment struct{ nodes, milliCores, memory, gpus int64 }

// share is what the job had on one node. Slurm does not say, so it is an even share, in whole cores where there are enough.
func (a allotment) share(node int64) resources.List {
	part := func(total int64) int64 { return (total + a.nodes - 1 - node) / a.nodes }
	cpu := part(a.milliCores)
	if a.milliCores%1000 == 0 && a.milliCores/1000 >= a.nodes {
		cpu = 1000 * part(a.milliCores/1000)
	}
	return resources.FromMap(map[string]int64{resources.CPU: cpu, resources.Memory: a.memory / a.nodes, cluster.DefaultGPU: part(a.gpus)}).Positive()
}

var (
	// figure matches 16G, 1.50T and 0?. Before Slurm 21.08, c or n says that memory is for each core or node.
	figure = regexp.MustCompile(`^(?i)(\d{1,18}(?:\.\d+)?)(?:([KMGTP])(?:i?B|i)?)?([cn?]?)$`)
	// gresGPU matches gpu, gpu:2, gpu:a100:2 and gpu:2(IDX:0-1). Some releases write the ID that they make of "gpu".
	gresGPU = regexp.MustCompile(`^(PER_NODE:)?(?:gres[:/])?(?:gpu|7696487)(?::[^:(]+?)??(?:[:=](\d{1,9}))?(?:\(.*)?$`)
)

// tresNames holds the name of each resource in a list such as AllocTRES.
var tresNames = map[string]string{"nodes": "node", "cpu": "cpu", "memory": "mem", "gpu": "gres/gpu"}

func (r *row) allotment() (a allotment) {
	a.nodes = max(1, r.amount("nodes", a))
	a.milliCores = r.amount("cpu", a)
	a.memory, a.gpus = r.amount("memory", a), r.amount("gpu", a)
	if a.milliCores == 0 {
		r.refuse(r.firstColumn("cpu"), "a job that ran had cores; export NCPUS or AllocTRES, with --parsable2")
	}
	return a
}

// amount takes the first column that gives any. Memory may be written for each of the nodes or cores that are known by then.
func (r *row) amount(standard string, known allotment) int64 {
	cut, none := "", false
	for _, column := range sacctSources[standard] {
		if isMissing(r.text(column)) {
			continue
		}
		amount, whole := r.amountIn(column, standard, known)
		if most := (resources.Amount{Name: resourceOf[standard], Value: resources.MaxRequest}).RoundedDown(); amount > float64(most)*float64(max(1, min(known.nodes, cluster.MaxGangSize))) {
			r.refuse(column, "no job has so much; check its unit")
			return 0
		} else if amount > 0 || whole && column == "gpu" {
			return int64(math.Round(amount))
		} else if whole {
			// TRES lack GPUs unless the site has told Slurm to count them, so GRES may still have some.
			none = true
		} else {
			cut = column
		}
	}
	// Where no pool has GPUs, they are not missed.
	if cut != "" && !none && standard == "gpu" && slices.ContainsFunc(r.scenario.Pools, func(p scenario.Pool) bool { return p.Allocatable.Accelerators() > 0 }) {
		r.refuse(cut, "it is cut short, so its GPUs are not known; export with --parsable2")
	}
	return 0
}

var resourceOf = map[string]string{"nodes": resources.Pods, "cpu": resources.CPU, "memory": resources.Memory, "gpu": cluster.DefaultGPU}

// amountIn reads a cell by its header, whichever standard column the scenario has mapped to it. It reports false if what it lacks may have been cut off.
func (r *row) amountIn(column, standard string, known allotment) (amount float64, whole bool) {
	text, field := r.text(column), fieldOf(r.header[r.columns[column]], ownFields)
	switch {
	case strings.HasSuffix(field, "TRES"):
		for _, entry := range entriesFor(text, tresNames[standard]) {
			amount += r.figure(column, entry, standard, known)
		}
		return amount, !isCut(text)
	case strings.HasSuffix(field, "GRES"):
		return gpusIn(text, known.nodes), !isCut(text)
	case field != "" && (r.units[column] == "" || !plainNumber.MatchString(text)):
		return r.figure(column, r.number(column), standard, known), true
	default:
		return float64(resources.Amount{Name: resourceOf[standard], Value: r.request(column, resourceOf[standard])}.RoundedUp()), true
	}
}

// wholeEntries splits a list, less the entry in which it is cut short.
func wholeEntries(list string) []string {
	entries := strings.Split(list, ",")
	if isCut(list) {
		return entries[:len(entries)-1]
	}
	return entries
}

// entriesFor returns the total of a resource in a list, or else the count of each of its models, which would add up to that.
func entriesFor(list, name string) (counts []string) {
	for _, entry := range wholeEntries(list) {
		switch key, count, _ := strings.Cut(strings.TrimSpace(entry), "="); {
		case strings.EqualFold(key, name):
			return []string{count}
		case strings.HasPrefix(strings.ToLower(key), name+":"):
			counts = append(counts, count)
		}
	}
	return counts
}

// gpusIn reads AllocGRES, which Slurm had before 20.11.
func gpusIn(list string, nodes int64) (gpus float64) {
	for _, entry := range wholeEntries(list) {
		if parts := gresGPU.FindStringSubmatch(strings.TrimSpace(entry)); parts != nil {
			count, err := strconv.ParseFloat(parts[2], 64)
			if err != nil {
				count = 1
			}
			if parts[1] != "" {
				count *= float64(nodes)
			}
			gpus += count
		}
	}
	return gpus
}

// figure reads an amount as Slurm writes it: K is 1,024 also in a count, and memory without a unit is in MiB.
func (r *row) figure(column, text, standard string, known allotment) float64 {
	parts := figure.FindStringSubmatch(text)
	if parts == nil || standard != "memory" && parts[3] != "" {
		r.refuse(column, "Slurm writes an amount such as 4, 16G, 4000Mc or 1.50T")
		return 0
	}
	amount, _ := strconv.ParseFloat(parts[1], 64)
	if parts[2] == "" && standard == "memory" {
		parts[2] = "M"
	}
	if parts[2] != "" {
		amount = math.Ldexp(amount, 10*(1+strings.Index("KMGTP", strings.ToUpper(parts[2]))))
	}
	switch {
	case standard == "cpu":
		return 1000 * amount
	case strings.EqualFold(parts[3], "c"):
		return amount * float64(known.milliCores) / 1000
	case strings.EqualFold(parts[3], "n"):
		return amount * float64(known.nodes)
	default:
		return amount
	}
}
