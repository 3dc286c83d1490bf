package yamlfile

import (
	"cmp"
	"fmt"
	"slices"
)

// MaxProblems bounds the errors, and apart from them the warnings, listed for one file.
const MaxProblems = 500

// Position counts from 1. The zero Position stands for the whole file.
type Position struct{ Line, Column int }

// Report collects the problems of one file.
type Report struct {
	File string
	// Lenient makes each mistake a warning.
	Lenient bool
	// errors also counts those that are not listed.
	errors int
	found  []*Problem
	seen   map[Problem]bool
	listed map[Severity]int
}

// Failed reports whether any problem is an error.
func (r *Report) Failed() bool { return r.errors > 0 }

// ErrorAt reports what refuses the file.
func (r *Report) ErrorAt(at Position, format string, args ...any) *Problem {
	r.errors++
	return r.add(Error, at, format, args...)
}

// MistakeAt is for what would lift a limit or widen access, and yet leaves the rest usable. It refuses
// an edit. A stored file, which is read leniently, still opens, so a new check that could refuse one belongs here.
func (r *Report) MistakeAt(at Position, format string, args ...any) *Problem {
	if r.Lenient {
		return r.WarnAt(at, format, args...)
	}
	return r.ErrorAt(at, format, args...)
}

// WarnAt reports what has no effect or looks mistaken.
func (r *Report) WarnAt(at Position, format string, args ...any) *Problem {
	return r.add(Warning, at, format, args...)
}

func (r *Report) add(severity Severity, at Position, format string, args ...any) *Problem {
	if r.listed[severity] > MaxProblems {
		return new(Problem)
	}
	problem := Problem{r.File, at.Line, at.Column, severity, fmt.Sprintf(format, args...), ""}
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
	if r.listed[severity] > MaxProblems {
		problem = Problem{File: r.File, Severity: severity, Message: fmt.Sprintf("only the first %d %ss are listed", MaxProblems, severity)}
		return new(Problem)
	}
	return &problem
}

// Problems returns what was reported.
func (r *Report) Problems() Problems {
	var problems Problems
	for _, problem := range r.found {
		problems = append(problems, *problem)
	}
	slices.SortStableFunc(problems, ByPosition)
	return problems
}

// ByPosition orders the problems of one file.
func ByPosition(a, b Problem) int {
	return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
}
