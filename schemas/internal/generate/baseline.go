package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const baselineHeader = "# What v1 has promised. `make generate` adds lines; none is ever changed or removed.\n"

// fields maps a path such as "ask.placed:/data/node" to what a consumer may rely on.
type fields map[string]field

type field struct {
	kind     string
	required bool
}

func (f fields) add(path string, s *schema, required bool) {
	f[path] = field{cmp.Or(s.Format, s.Type), required}
	for name, property := range s.Properties {
		f.add(path+"/"+name, property, slices.Contains(s.Required, name))
	}
	if element := cmp.Or(s.Values, s.Items); element != nil {
		f.add(path+"/*", element, false)
	}
}

func (f fields) String() string {
	text := []byte(baselineHeader)
	for _, path := range slices.Sorted(maps.Keys(f)) {
		text = fmt.Append(text, path, " ", f[path].kind)
		if f[path].required {
			text = append(text, " required"...)
		}
		text = append(text, '\n')
	}
	return string(text)
}

func parseFields(text string) (fields, error) {
	parsed := fields{}
	for i, line := range strings.Split(text, "\n") {
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0] == "#":
		case len(words) == 2 || len(words) == 3 && words[2] == "required":
			parsed[words[0]] = field{words[1], len(words) == 3}
		default:
			return nil, fmt.Errorf("line %d: want PATH TYPE [required]", i+1)
		}
	}
	return parsed, nil
}

// breakingChanges looks both ways: an old consumer reads new events, and a new one replays old events.
func breakingChanges(baseline, current fields) (problems []string) {
	for path, was := range baseline {
		switch is, exists := current[path]; {
		case !exists:
			problems = append(problems, path+" was removed")
		case is.kind != was.kind:
			problems = append(problems, path+" changed from "+was.kind+" to "+is.kind)
		case was.required && !is.required:
			problems = append(problems, path+" is no longer required")
		}
	}
	for path, is := range current {
		if !is.required || baseline[path].required {
			continue
		}
		if _, parentIsOld := baseline[path[:strings.LastIndex(path, "/")]]; parentIsOld {
			problems = append(problems, path+" is newly required: tag it omitempty or omitzero")
		}
	}
	slices.Sort(problems)
	return problems
}
