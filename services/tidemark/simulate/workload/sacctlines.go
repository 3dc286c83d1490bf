package workload

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

var (
	// ownFields are the fields that are read, but for those whose names any table might have.
	ownFields = []string{
		"JobID", "JobIDRaw", "JobName", "Submit", "Eligible", "Elapsed", "ElapsedRaw", "NNodes", "AllocNodes", "ReqNodes",
		"NCPUS", "AllocCPUS", "ReqCPUS", "ReqMem", "AllocTRES", "ReqTRES", "AllocGRES", "ReqGRES",
	}
	sacctFields = append([]string{"Start", "State", "Cluster", "NodeList"}, ownFields...)

	// freeFields may hold any character, and sacct quotes none. The likeliest to hold the delimiter come first.
	freeFields = []string{"Constraints", "JobName", "SubmitLine", "Comment", "AdminComment", "SystemComment", "Extra", "WorkDir", "Partition"}
	// figureFields start with a digit unless they are missing.
	figureFields = []string{"JobID", "JobIDRaw", "Elapsed", "ElapsedRaw", "NNodes", "NCPUS", "AllocCPUS", "ReqCPUS", "ReqMem", "Submit", "Start", "End"}

	fieldName = regexp.MustCompile(`[A-Za-z0-9]+`)
	// pastedCommand may stand above its output, and names the same fields as the header.
	pastedCommand = regexp.MustCompile(`(^|[\s/])sacct\s(.*\s)?-`)
	openRange     = regexp.MustCompile(`\[[\d-]+$`)
	dashes        = regexp.MustCompile(`-+`)
)

// isSacctHeader goes by two names that only Slurm spells so, or by TRES beside Start.
// A table with a column "arrival" is a workload's own.
func isSacctHeader(header []string) bool {
	known := 0
	for _, cell := range header {
		if fold(cell) == "arrival" {
			return false
		} else if fieldOf(cell, ownFields) != "" {
			known++
		}
	}
	has := func(field string) bool {
		return slices.ContainsFunc(header, func(cell string) bool { return fieldOf(cell, []string{field}) != "" })
	}
	return known >= 2 || has("Start") && (has("AllocTRES") || has("ReqTRES"))
}

// fieldOf returns the field that a header names, in Slurm's spelling, or else nothing.
func fieldOf(header string, fields []string) string {
	if at := slices.IndexFunc(fields, func(field string) bool { return strings.EqualFold(field, strings.TrimSpace(header)) }); at >= 0 {
		return fields[at]
	}
	return ""
}

// sacctLines splits what sacct prints: a table of fixed widths, or cells between delimiters.
type sacctLines struct {
	text      *lines
	header    []string
	delimiter string
	// widths is set by the line of dashes under the header of a table, which starts at indent.
	widths []int
	indent int
	buffer []byte
}

// openSacct returns nil unless the line is sacct's header.
func openSacct(line []byte, text *lines) *sacctLines {
	header, comma := widestSplit(line)
	delimiter := string(comma)
	if trimmed := strings.TrimSpace(string(line)); !isSacctHeader(header) {
		names := fieldName.FindAllStringIndex(trimmed, 2)
		if len(names) < 2 {
			return nil
		}
		delimiter = trimmed[names[0][1]:names[1][0]]
		if header = strings.Split(trimmed, delimiter); strings.TrimSpace(delimiter) == "" {
			header, delimiter = strings.Fields(trimmed), " "
		}
	}
	if !isSacctHeader(header) || len(header) > maxColumns {
		return nil
	}
	for i := range header {
		header[i] = strings.TrimSpace(header[i])
		if at := slices.IndexFunc(ownFields, func(field string) bool { return fold(field) == fold(header[i]) }); at >= 0 {
			header[i] = ownFields[at]
		}
	}
	return &sacctLines{text: text, header: header, delimiter: delimiter}
}

// Read returns the cells of the next line, which are none for a line of dashes.
func (s *sacctLines) Read() (cells []string, err error) {
	if s.buffer, err = s.text.next(s.buffer); err != nil {
		return nil, err
	}
	line := strings.TrimSuffix(string(s.buffer), "\n")
	switch {
	case s.delimiter == " " && strings.Trim(line, "- ") == "":
		s.measure(line)
		return nil, nil
	case s.widths != nil:
		return s.cut(line), nil
	}
	// Only a spreadsheet that saved the file again has quoted anything.
	if len(s.delimiter) == 1 && strings.Contains(line, `"`) {
		if line, err = s.closeQuotes(line); err != nil {
			return nil, err
		}
		if cells, err := newReader(strings.NewReader(line), rune(s.delimiter[0])).Read(); err == nil && len(cells) <= len(s.header) {
			return cells, nil
		}
	}
	cells = strings.SplitN(line, s.delimiter, 2*maxColumns)
	if len(cells) > len(s.header) && s.delimiter == "," {
		cells = joinLists(cells)
	}
	if len(cells) > len(s.header) {
		cells = s.joinText(cells)
	}
	return cells, nil
}

// closeQuotes adds the further lines of a quoted cell. No spreadsheet writes bars, so between those a quote is text.
func (s *sacctLines) closeQuotes(line string) (string, error) {
	if s.delimiter == "|" || strings.Count(line, `"`)%2 == 0 || !strings.Contains(s.delimiter+line, s.delimiter+`"`) {
		return line, nil
	}
	row := []byte(line + "\n")
	for open := true; open || s.text.inLine; {
		if err := s.text.fill(); errors.Is(err, io.EOF) && open {
			return "", fmt.Errorf("%s:%d: a quote is not closed", s.text.name, s.text.first)
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return "", err
		}
		open = open != (bytes.Count(s.text.rest, []byte(`"`))%2 == 1)
		row, s.text.rest = append(row, s.text.rest...), nil
	}
	return string(row), nil
}

func (s *sacctLines) measure(line string) {
	if runs := dashes.FindAllStringIndex(line, maxColumns+1); len(runs) == len(s.header) {
		s.widths, s.indent = nil, runs[0][0]
		for _, run := range runs {
			s.widths = append(s.widths, run[1]-run[0])
		}
	}
}

// cut splits a row of a table. Text that is too long ends in +, but a number or a duration pushes the rest of its row to the right.
func (s *sacctLines) cut(line string) (cells []string) {
	line = line[min(s.indent, len(line)):]
	for _, width := range s.widths {
		end := min(width, len(line))
		for end < len(line) && line[end] != ' ' {
			end++
		}
		cells, line = append(cells, line[:end]), line[min(end+1, len(line)):]
	}
	return cells
}

// joinLists undoes what --delimiter=, does to lists of resources, and to ranges such as node[1,3].
func joinLists(pieces []string) (cells []string) {
	for len(pieces) > 0 {
		count := max(1, lengthOfList(pieces))
		if openRange.MatchString(pieces[0]) {
			count = 1 + max(0, slices.IndexFunc(pieces, func(piece string) bool { return strings.HasSuffix(piece, "]") }))
		}
		cells, pieces = append(cells, strings.Join(pieces[:count], ",")), pieces[count:]
	}
	return cells
}

// lengthOfList counts the entries of a list of resources. One that comes again belongs to the next list.
func lengthOfList(pieces []string) int {
	seen := map[string]bool{}
	for _, piece := range pieces {
		name, _, isEntry := strings.Cut(piece, "=")
		if !isEntry || seen[name] {
			break
		}
		seen[name] = true
	}
	return len(seen)
}

// joinText gives the cells that are too many to the first field of free text that leaves every figure in its place.
func (s *sacctLines) joinText(cells []string) []string {
	excess := len(cells) - len(s.header)
	for _, field := range freeFields {
		at := slices.IndexFunc(s.header, func(header string) bool { return strings.EqualFold(header, field) })
		if at < 0 {
			continue
		}
		joined := slices.Concat(cells[:at], []string{strings.Join(cells[at:at+excess+1], s.delimiter)}, cells[at+excess+1:])
		if s.looksAligned(joined) {
			return joined
		}
	}
	return cells
}

func (s *sacctLines) looksAligned(cells []string) bool {
	for i, header := range s.header {
		cell := strings.TrimSpace(cells[i])
		switch {
		case header == "" && cell != "":
			return false
		case isMissing(cell):
		case fieldOf(header, figureFields) != "" && (cell[0] < '0' || cell[0] > '9'):
			return false
		case strings.HasSuffix(strings.ToUpper(header), "TRES") && !strings.Contains(cell, "="):
			return false
		}
	}
	return true
}
