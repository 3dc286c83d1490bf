package yamlfile

import (
	"strconv"

	"go.yaml.in/yaml/v3"
)

// Exceeds reports what is past a limit of size, and whether reading it must stop. A stored file gets a warning and is read
// whole. Unlike a mistake, an excess is an error in every part of an edit, since even an unused part takes memory.
func (d *Decoder) Exceeds(at Position, fix, format string, args ...any) (refused bool) {
	report := d.ErrorAt
	if d.stored {
		report = d.WarnAt
	}
	report(at, format, args...).Advise("%s", fix)
	return !d.stored
}

// Spend adds to a total of the whole file, with its aliases expanded, and reports whether reading must stop.
// what is a plural that names the total. Only the place that passes the limit is reported.
func (d *Decoder) Spend(at Position, what string, amount, most int) (refused bool) {
	before := d.spent[what]
	d.spent[what] += amount
	switch {
	case before+amount <= most:
		return false
	case before <= most:
		return d.Exceeds(at, "use fewer: each use of an alias counts", "the file has more than %d %s", most, what)
	case !d.stored:
		d.errors++ // so that the value which is left out is not Sound
	}
	return !d.stored
}

func (d *Decoder) tooMany(list *yaml.Node, f Field) bool {
	most, err := strconv.Atoi(f.Tag.Get("most"))
	return err == nil && d.Spend(PositionOf(list), "entries of "+f.Key, len(list.Content), most)
}

func (d *Decoder) tooLong(text *yaml.Node, f Field) bool {
	tag := f.Tag.Get("longest")
	if tag == "" {
		return false
	}
	longest, _ := strconv.Atoi(tag)
	return len(text.Value) > longest && d.Exceeds(PositionOf(text), "shorten it", "%s is longer than %d bytes", f.Key, longest)
}

// CheckSeparators bounds the parser's work on a long text, which it would otherwise turn into a tree before any value is counted.
// A separator brings at most two values. Those in comments and quoted texts count too, so most must leave room for them.
func (r *Report) CheckSeparators(text []byte, most int) bool {
	count, line := 0, 1
	for i, character := range text {
		switch character {
		case '\n':
			line++
		case ',', ':', '?', '[', '{':
			count++
		case '-':
			// A space follows the dash of a list, and some of YAML's line breaks are not ASCII.
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~' {
				count++
			}
		}
		if count > most {
			r.ErrorAt(Position{line, 1}, "the file has more than %d commas, colons, brackets and list items", most).Advise("use fewer values")
			return false
		}
	}
	return true
}
