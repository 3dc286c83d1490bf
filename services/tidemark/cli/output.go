package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Output is the value of -o. The zero value is text.
type Output string

var outputs = []string{"text", "json", "yaml"}

// AddFlags adds -o.
func (o *Output) AddFlags(command *cobra.Command) {
	command.Flags().VarP(o, "output", "o", "`FORMAT` of the output: text, json or yaml")
	// It fails only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(outputs, cobra.ShellCompDirectiveNoFileComp))
}

// Set implements pflag.Value.
func (o *Output) Set(format string) error {
	if !slices.Contains(outputs, format) {
		return errors.New("want text, json or yaml")
	}
	*o = Output(format)
	return nil
}

// String implements pflag.Value.
func (o *Output) String() string { return string(*o) }

// Type implements pflag.Value.
func (*Output) Type() string { return "string" }

// IsText reports whether the output is for people.
func (o *Output) IsText() bool { return *o == "" || *o == "text" }

// Print writes value by its JSON tags, or has text describe it.
func (o *Output) Print(to io.Writer, value any, text func(*Printer)) error {
	if o.IsText() {
		printer := NewPrinter(to)
		text(printer)
		return printer.Err()
	}
	data, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		data, err = o.Render(append(data, '\n'))
	}
	if err == nil {
		_, err = to.Write(data)
	}
	return err
}

// Render turns JSON into the output's format. JSON allows characters that a terminal would obey,
// and that YAML refuses, so those are escaped.
func (o *Output) Render(data []byte) ([]byte, error) {
	var safe []byte
	for _, r := range string(data) {
		switch {
		case r == '\n' || unicode.IsGraphic(r):
			safe = utf8.AppendRune(safe, r)
		case *o == "yaml":
			safe = fmt.Appendf(safe, `\U%08x`, r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				safe = fmt.Appendf(safe, `\u%04x`, unit)
			}
		}
	}
	if *o == "yaml" {
		return yaml.JSONToYAML(safe)
	}
	return safe, nil
}

// Style is a terminal's graphic rendition.
type Style string

// The styles.
const (
	Bold   Style = "1"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Styled is an argument of Printer.Line that is shown in a style, where colour is on.
type Styled struct {
	Style Style
	Text  string
}

// Printer writes text in which nothing that a user wrote can steer the terminal.
type Printer struct {
	to     io.Writer
	colour bool
	err    error
}

// NewPrinter uses colour only on a terminal, and not if NO_COLOR is set.
func NewPrinter(to io.Writer) *Printer {
	file, isFile := to.(*os.File)
	colour := isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &Printer{to: to, colour: colour}
}

// Line prints a line. The format is trusted; arguments that are text are escaped.
func (p *Printer) Line(format string, arguments ...any) {
	safe := slices.Clone(arguments)
	for i, argument := range arguments {
		switch value := argument.(type) {
		case Styled:
			safe[i] = wording.Escape(value.Text)
			if p.colour {
				safe[i] = "\x1b[" + string(value.Style) + "m" + wording.Escape(value.Text) + "\x1b[0m"
			}
		case string, error, fmt.Stringer:
			safe[i] = wording.Escape(fmt.Sprint(value))
		}
	}
	_, err := fmt.Fprintf(p.to, format+"\n", safe...)
	p.note(err)
}

// Table prints aligned columns as kubectl does. An empty cell is shown as a dash.
func (p *Printer) Table(header []string, rows [][]string) {
	table := tabwriter.NewWriter(p.to, 0, 0, 3, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = wording.Escape(cell)
			if cell == "" {
				cells[i] = "-"
			}
		}
		_, err := fmt.Fprintln(table, strings.Join(cells, "\t"))
		p.note(err)
	}
	p.note(table.Flush())
}

// Err returns the first error of any write.
func (p *Printer) Err() error { return p.err }

func (p *Printer) note(err error) {
	if p.err == nil {
		p.err = err
	}
}
