package workload

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
)

// File is a CSV or recorded events. It is read twice: first to count, which takes no memory, and then to keep.
type File struct {
	Name    string
	Content *io.SectionReader
}

func (f File) checkSize() error {
	if f.Content.Size() > MaxFileBytes {
		return fmt.Errorf("%s is larger than %d MiB: keep a shorter period", f.Name, MaxFileBytes>>20)
	}
	return nil
}

// lines gives a file's text, and never more than a line in one Read. So it knows where a buffered reader above it stands.
type lines struct {
	name string
	text *bufio.Reader
	// rest is what is left of the piece of a line that was read last.
	rest []byte
	// number is the line that is being read, and inLine is false at its start.
	number int
	inLine bool
	// A row began at the line first, and has taken this many of its most bytes.
	first, taken, most int
	// err is what ended the reading early.
	err error
}

func (f File) lines(mostInRow int) *lines {
	text := plaintext.NewReader(io.NewSectionReader(f.Content, 0, f.Content.Size()))
	return &lines{name: f.Name, text: bufio.NewReader(text), first: 1, most: mostInRow}
}

// beginRow must be called between two lines.
func (l *lines) beginRow() { l.first, l.taken = l.number+1, 0 }

func (l *lines) Read(into []byte) (n int, err error) {
	if len(l.rest) == 0 {
		err = l.fill()
	}
	n = copy(into, l.rest)
	l.rest = l.rest[n:]
	return n, err
}

// fill reads the next piece of a line into rest.
func (l *lines) fill() error {
	if l.err != nil {
		return l.err
	}
	err := l.readPiece()
	if !errors.Is(err, io.EOF) {
		l.err = err
	}
	return err
}

func (l *lines) readPiece() error {
	piece, err := l.text.ReadSlice('\n')
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return fmt.Errorf("reading %s: %w", l.name, err)
	case len(piece) == 0:
		return io.EOF
	}
	if !l.inLine {
		l.number++
	}
	l.inLine = piece[len(piece)-1] != '\n'
	if l.taken == 0 && string(piece) == "\n" {
		l.beginRow()
	} else {
		l.taken += len(piece)
	}
	switch {
	case bytes.IndexByte(piece, 0) >= 0:
		return fmt.Errorf("%s:%d: %w; save it as UTF-8", l.name, l.number, plaintext.ErrZeroByte)
	case l.taken > l.most && l.number > l.first:
		return fmt.Errorf("%s:%d: the row is longer than %d KiB: check that its quotes are closed", l.name, l.first, l.most>>10)
	case l.taken > l.most:
		return fmt.Errorf("%s:%d: the line is longer than %d KiB: put each pod or event on a line of its own", l.name, l.first, l.most>>10)
	}
	l.rest = piece
	return nil
}

// next appends a whole line to a buffer that it empties first. After the last line it returns io.EOF.
func (l *lines) next(buffer []byte) ([]byte, error) {
	l.beginRow()
	for line := buffer[:0]; ; {
		if err := l.fill(); errors.Is(err, io.EOF) && len(line) > 0 {
			return line, nil
		} else if err != nil {
			return nil, err
		}
		line, l.rest = append(line, l.rest...), nil
		if !l.inLine {
			return line, nil
		}
	}
}

// each visits the lines that are not blank, until visit fails. A line is valid only during its visit.
func (l *lines) each(visit func(line []byte) error) (err error) {
	for line := []byte(nil); err == nil; {
		if line, err = l.next(line); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil && len(bytes.TrimSpace(line)) > 0 {
			err = visit(line)
		}
	}
	return err
}

// holdsEvents reports whether the text starts as JSON does. Whatever keeps it from telling, reading the file will meet too.
func (f File) holdsEvents() bool {
	text := f.lines(maxRowBytes).text
	for {
		if first, _, err := text.ReadRune(); err != nil || !unicode.IsSpace(first) {
			return first == '{'
		}
	}
}
