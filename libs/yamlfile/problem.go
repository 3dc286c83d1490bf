package yamlfile

import (
	"fmt"
	"strings"
)

// Severity says whether a problem makes a file invalid.
type Severity string

// An error refuses the whole file. A warning names what has no effect or looks mistaken.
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

// Advise sets the fix.
func (p *Problem) Advise(format string, args ...any) { p.Fix = fmt.Sprintf(format, args...) }

// Problems are ordered by file and position.
type Problems []Problem

// Errors returns the problems that make a file invalid.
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
