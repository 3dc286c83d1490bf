package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Severity says whether a problem makes the configuration invalid.
type Severity string

// An error refuses the whole configuration. A warning names what has no effect or looks mistaken.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Problem is one finding. Line and Column count from 1, and are 0 where it concerns a whole file.
type Problem struct {
	File     string
	Line     int
	Column   int
	Severity Severity
	Message  string
	Fix      string
}

// String reads like "queues.yaml:3:5: error: cause; fix".
func (p Problem) String() string {
	text := fmt.Sprintf("%s: %s: %s", p.Place(), p.Severity, p.Message)
	if p.Fix != "" {
		text += "; " + p.Fix
	}
	return text
}

// Place reads like "queues.yaml:3:5".
func (p Problem) Place() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

func (p *Problem) fix(format string, args ...any) { p.Fix = fmt.Sprintf(format, args...) }

// Problems are ordered by file and position.
type Problems []Problem

// Errors returns the problems that make the configuration invalid.
func (p Problems) Errors() Problems { return p.only(Error) }

// Warnings returns the problems that do not.
func (p Problems) Warnings() Problems { return p.only(Warning) }

func (p Problems) only(severity Severity) Problems {
	var matching Problems
	for _, problem := range p {
		if problem.Severity == severity {
			matching = append(matching, problem)
		}
	}
	return matching
}

// String gives one problem a line.
func (p Problems) String() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// maxProblems bounds the errors, and apart from them the warnings, listed for one file.
const maxProblems = 500

type position struct{ line, column int }

// reading says what becomes of a mistake.
type reading bool

const (
	strict  reading = false
	lenient reading = true
)

// report collects the problems of one file.
type report struct {
	file    string
	reading reading
	// errors also counts those that are not listed.
	errors int
	found  []*Problem
	seen   map[Problem]bool
	listed map[Severity]int
}

func (r *report) errorAt(at position, format string, args ...any) *Problem {
	r.errors++
	return r.add(Error, at, format, args...)
}

// mistakeAt is for what would lift a limit or widen access, and yet leaves the rest usable. It refuses
// an edit. A stored configuration still opens, so a new check that could refuse one belongs here.
func (r *report) mistakeAt(at position, format string, args ...any) *Problem {
	if r.reading == lenient {
		return r.warnAt(at, format, args...)
	}
	return r.errorAt(at, format, args...)
}

func (r *report) warnAt(at position, format string, args ...any) *Problem {
	return r.add(Warning, at, format, args...)
}

func (r *report) add(severity Severity, at position, format string, args ...any) *Problem {
	if r.listed[severity] > maxProblems {
		return new(Problem)
	}
	problem := Problem{r.file, at.line, at.column, severity, fmt.Sprintf(format, args...), ""}
	// An anchored value is read again at each of its aliases.
	if r.seen[problem] {
		return new(Problem)
	}
	if r.seen == nil {
		r.seen, r.listed = map[Problem]bool{}, map[Severity]int{}
	}
	r.seen[problem] = true
	r.listed[severity]++
	r.found = append(r.found, &problem)
	if r.listed[severity] > maxProblems {
		problem = Problem{File: r.file, Severity: severity, Message: fmt.Sprintf("only the first %d %ss are listed", maxProblems, severity)}
		return new(Problem)
	}
	return &problem
}

func (r *report) problems() Problems {
	var problems Problems
	for _, problem := range r.found {
		problems = append(problems, *problem)
	}
	slices.SortStableFunc(problems, byPosition)
	return problems
}

func byPosition(a, b Problem) int {
	return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
}

// Quote makes a user's text safe and short enough for a one-line message.
func Quote(text string) string {
	const longest = 100
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return strconv.Quote(text)
}
