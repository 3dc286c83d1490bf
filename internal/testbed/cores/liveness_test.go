package cores

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/alarms"
)

// Under an endless stream of small pods, every ask that could run is bound in time. The seeds take the
// stories in turn, so -run 'Waits/stock_out' plays one of them.
func TestNobodyWaitsForEver(t *testing.T) {
	for seed := range *seeds {
		story := stories[seed%len(stories)]
		t.Run(fmt.Sprint(story.name, "/seed", seed), func(t *testing.T) {
			h := &history{world: newWorld(t), random: rand.New(rand.NewPCG(uint64(seed), 2))}
			defer func() {
				if t.Failed() {
					t.Log("\n" + strings.Join(abridged(h.told), "\n"))
				}
			}()
			p := anyPlot(h)
			story.write(p)
			(&timeline{history: h, plot: p}).play()
		})
	}
}

// abridged keeps the start, where the subjects arrive, and the end. Hours of the stream lie between.
func abridged(lines []string) []string {
	const head, tail = 250, 40
	if testing.Verbose() || len(lines) <= head+tail {
		return lines
	}
	gap := fmt.Sprintf("# %d lines are left out; -v shows them.", len(lines)-head-tail)
	return slices.Concat(lines[:head], []string{gap}, lines[len(lines)-tail:])
}

// timeline plays a plot. Every change is a command, so what it tells can be played again as a script.
type timeline struct {
	*history
	plot *plot
	// agenda is ordered by time.
	agenda []appointment
	// commands is what has happened since the services last ran, which was at toldUntil.
	commands  []string
	toldUntil time.Time
}

type appointment struct {
	at time.Time
	do func()
}

func (l *timeline) after(wait time.Duration, do func()) {
	at, i := l.now.Add(wait), len(l.agenda)
	for i > 0 && l.agenda[i-1].at.After(at) {
		i--
	}
	l.agenda = slices.Insert(l.agenda, i, appointment{at, do})
}

func (l *timeline) command(format string, args ...any) {
	l.tellWait()
	command := strings.TrimSpace(fmt.Sprintf(format, args...))
	l.commands = append(l.commands, command)
	verb, rest, _ := strings.Cut(command, " ")
	l.do(verb, rest)
	l.toldUntil = l.now
}

func (l *timeline) tellWait() {
	if l.now.After(l.toldUntil) {
		l.commands = append(l.commands, fmt.Sprint("wait ", l.now.Sub(l.toldUntil)))
		l.toldUntil = l.now
	}
}

// react lets the services answer what has happened.
func (l *timeline) react() {
	// A failure inside run must not lose the last lines.
	defer func() {
		if len(l.commands)+len(l.log) > 0 {
			l.tellWait()
			l.told = append(l.told, "> "+strings.Join(l.commands, "; "))
		}
		for _, entry := range l.log {
			l.told = append(l.told, "  "+entry)
		}
		l.commands, l.log, l.events = nil, nil, nil
	}()
	l.run()
}

func (l *timeline) play() {
	l.toldUntil = l.now
	l.command("queues %s", l.plot.queues())
	l.command("settings %s", l.plot.settings())
	judge := newJudge(l)
	load := startWorkload(l, judge)
	startCloud(l, judge.pools)
	for !judge.satisfied() {
		for load.topUp(); len(l.commands) > 0; load.topUp() {
			l.react()
		}
		judge.requireNobodyLate()
		l.advance()
	}
	l.t.Logf("%d pods; the closest used %.0f%% of its bound", l.names, 100*judge.closest)
}

// advance goes to the next alarm of a service, or else keeps the next appointment.
func (l *timeline) advance() {
	var alarm time.Time
	for _, at := range l.alarms {
		alarm = alarms.Earliest(alarm, at)
	}
	next := l.agenda[0] // the autoscaler always has one
	if !alarm.IsZero() && !alarm.After(next.at) {
		require.True(l.t, alarm.After(l.now), "an alarm was left in the past")
		l.now = alarm
		l.react()
		return
	}
	l.agenda = l.agenda[1:]
	// Making a pod moves the clock a little, perhaps past the appointment.
	if next.at.After(l.now) {
		l.now = next.at
	}
	next.do()
}
