package doctor

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

const chartSpawnLimit = 64

// peak is the most that a buffer's coming windows ask for.
type peak struct {
	seats int
	// when reads like "from Mon 2027-01-18 09:00 Europe/Berlin".
	when string
	// arriving is the most people who come at one moment, at arrival.
	arriving int
	arrival  string
}

func (e *exam) peakOf(buffer config.Buffer) peak {
	plan := timetable.Plan{Buffer: &buffer, Calendars: e.readCalendars()}
	if hosts := e.poolsOf(buffer); buffer.Pool != "" && len(hosts) > 0 {
		plan.SeatsPerNode, _ = hosts[0].seatsPerNode(buffer)
	}
	var windows, open []state.Window
	for _, window := range buffer.Schedule {
		windows = slices.AppendSeq(windows, plan.Windows(window, e.Taken))
	}
	slices.SortStableFunc(windows, func(a, b state.Window) int { return a.Start.Compare(b.Start) })

	most := peak{seats: plan.Spare(), when: "at all times"}
	for _, window := range windows {
		open = append(slices.DeleteFunc(open, func(o state.Window) bool { return !o.End.After(window.Start) }), window)
		if seats := timetable.Wanted(plan.Spare(), open, 0); seats > most.seats {
			most.seats, most.when = seats, "from "+localTime(window)
		}
		together := filter(open, func(o state.Window) bool { return !o.Refilled && o.Start.Equal(window.Start) })
		if arriving := timetable.Wanted(0, together, 0); arriving > most.arriving {
			most.arriving, most.arrival = arriving, localTime(window)
		}
	}
	return most
}

func localTime(window state.Window) string {
	zone, err := time.LoadLocation(window.Timezone)
	if err != nil {
		zone = time.UTC
	}
	return window.Start.In(zone).Format("Mon 2006-01-02 15:04 ") + zone.String()
}

func (p peak) describe(buffer config.Buffer) string {
	return fmt.Sprintf("Buffer %s wants %s of %s %s.", buffer.Name, wording.Count(p.seats, "seat"), describeSize(buffer.Requests), p.when)
}

// seatsPerNode is not known unless the pool's size is, in all that a seat asks for. Templates are not read.
func (p *pool) seatsPerNode(buffer config.Buffer) (seats int, known bool) {
	if len(buffer.ClaimTemplates) > 0 {
		return 0, false
	}
	seat := buffer.Requests
	for _, amount := range seat {
		if _, known := p.Template.Offers(amount.Name); !known && amount.Value > 0 {
			return 0, false
		}
	}
	return timetable.SeatsPerNode(seat, p.Template.Allocatable), true
}

func (e *exam) checkQuotas() {
	tree := e.queueTree()
	for _, buffer := range e.Config.Settings.Buffers {
		most := e.peakOf(buffer)
		finding := Finding{
			Code: OverQuota, Severity: Error, Subject: "buffer " + buffer.Name,
			Summary: "The quota cannot seat all that the buffer wants, even with nothing else running.", Evidence: []string{most.describe(buffer)},
		}
		for _, limit := range tree.Limits(cluster.Account{Queue: cmp.Or(buffer.Queue, queuepath.Root)}) {
			if limit.Scope.User != "" || limit.Scope.Group != "" {
				continue
			}
			if evidence, lines := shortfall(limit, withSlot(buffer.Requests), int64(most.seats)); lines != nil {
				finding.Evidence = append(finding.Evidence, evidence...)
				finding.Fix = append(finding.Fix, Step{"Ask for fewer seats, or raise the limits of " + limit.Scope.Queue + " in queues.yaml to at least these.", Fragment, lines})
			}
		}
		if finding.Fix != nil {
			e.find(finding)
		}
	}
}

// shortfall says what a queue lacks for a number of seats, and gives the lines of queues.yaml that would do.
func shortfall(limit queues.Limit, seat resources.List, seats int64) (evidence, lines []string) {
	enough := map[string]string{}
	for _, allowed := range limit.Max {
		if each := seat.Get(allowed.Name); each > 0 && allowed.Value/each < seats {
			evidence = append(evidence, fmt.Sprintf("Queue %s allows %s, which is %s.", limit.Scope.Queue, allowed, wording.Count(allowed.Value/each, "seat")))
			allowed.Value = min(each, math.MaxInt64/seats) * seats
		}
		quantity, name := allowed.Quantity(), allowed.Name
		if name == resources.CPU {
			name = "vcore"
		}
		enough[name] = quantity.String()
	}
	if evidence != nil {
		lines = nested("resources", "max: "+flowMap(enough))
	}
	if limit.MaxApplications > 0 && limit.MaxApplications < seats {
		evidence = append(evidence, fmt.Sprintf("Queue %s allows %s, and a pod that names none is one.", limit.Scope.Queue, wording.Count(limit.MaxApplications, "application")))
		lines = append(lines, fmt.Sprint("maxapplications: ", seats))
	}
	return evidence, lines
}

func (e *exam) checkPoolRoom() {
	for _, buffer := range e.Config.Settings.Buffers {
		most, hosts := e.peakOf(buffer), e.poolsOf(buffer)
		if most.seats == 0 || len(hosts) == 0 {
			continue
		}
		finding := Finding{
			Code: OverPoolMaximum, Severity: Error, Subject: "buffer " + buffer.Name,
			Summary: "The pool cannot seat all that the buffer wants, even at its maximum.", Evidence: []string{most.describe(buffer)},
		}
		room, bounded := 0, buffer.Pool != "" || e.Config.Settings.Signal.PoolsComplete
		var roomiest *pool
		perNode := 0
		for _, p := range hosts {
			switch seats, known := p.seatsPerNode(buffer); {
			case known && seats == 0:
				finding.Evidence = append(finding.Evidence, fmt.Sprintf("No seat fits a node of pool %s, which has %s beside its DaemonSets.", p.Name, describeSize(p.Template.Allocatable)))
			case !known || p.Max == nil:
				bounded = false
			default:
				room += seats * *p.Max
				if seats > perNode {
					roomiest, perNode = p, seats
				}
				finding.Evidence = append(finding.Evidence, fmt.Sprintf("Pool %s has at most %s of %s each, beside its DaemonSets.", p.Name, wording.Count(*p.Max, "node"), wording.Count(seats, "seat")))
			}
		}
		switch {
		case !bounded:
			e.note("Buffer %s has no pool of known size and maximum, so its seats were counted against none.", buffer.Name)
			continue
		case room >= most.seats:
			continue
		case roomiest == nil:
			finding.Fix = []Step{{Text: "Make the buffer's requests smaller than one node, or give it a pool of larger nodes."}}
		default:
			nodes := *roomiest.Max + (most.seats-room+perNode-1)/perNode
			finding.Fix = []Step{{Text: fmt.Sprintf("Ask for at most %s, or raise the maximum of pool %s to %d at the autoscaler.", wording.Count(room, "seat"), roomiest.Name, nodes)}}
			if roomiest.Declared != nil {
				finding.Fix = append(finding.Fix, Step{"If you raise it, set the same on the pool in tidemark.yaml.", Fragment, []string{fmt.Sprint("max: ", nodes)}})
			}
		}
		e.find(finding)
	}
}

func (e *exam) checkSpawnLimits() {
	tree := e.queueTree()
	for _, h := range e.hubs {
		var class peak
		var name string
		for _, buffer := range e.Config.Settings.Buffers {
			if most := e.peakOf(buffer); most.arriving > class.arriving && e.serves(buffer, h, tree) {
				class, name = most, buffer.Name
			}
		}
		if class.arriving == 0 {
			continue
		}
		limit, _ := e.hubSetting(h, snapshot.SpawnLimit, "--hub-spawn-limit", e.options.HubSpawnLimit, chartSpawnLimit)
		if limit.Number == 0 || int(limit.Number) >= class.arriving {
			continue
		}
		e.find(Finding{
			Code: SpawnLimit, Severity: Warning, Subject: h.subject(),
			Summary: "More people are due at once than the hub starts at a time. The rest are told to try again later.",
			Evidence: []string{
				fmt.Sprintf("Buffer %s expects %s on %s.", name, wording.Count(class.arriving, "user"), class.arrival),
				fmt.Sprintf("The hub's concurrent spawn limit is %d (%s).", limit.Number, limit.Source),
			},
			Fix: h.change(snapshot.SpawnLimit, class.arriving, "hub", "concurrentSpawnLimit"),
		})
	}
}

// serves reports whether a hub's users could take a buffer's seats.
func (e *exam) serves(buffer config.Buffer, h *hub, tree *queues.Tree) bool {
	if buffer.Queue != "" && len(h.users) > 0 && !slices.ContainsFunc(h.users, func(pod *snapshot.Pod) bool {
		return queuepath.IsUnder(tree.AccountOf(pod.Pod).Queue, buffer.Queue)
	}) {
		return false
	}
	hosts, placements := e.poolsOf(buffer), h.placements()
	return len(hosts) == 0 || slices.ContainsFunc(hosts, func(p *pool) bool { return slices.ContainsFunc(placements, p.admits) })
}
