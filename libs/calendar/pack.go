package calendar

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"

	ics "github.com/arran4/golang-ical"
)

// MaxPackedBytes bounds a packed calendar, which travels, in base64, in one NATS message of 1 MiB.
const MaxPackedBytes = 640 << 10

// Pack returns, compressed, a calendar that reads like the file and has its line numbers. Guests,
// places, and all of a description but its size are left out, so they are neither stored nor published.
func Pack(file []byte) ([]byte, error) {
	d, err := readDocument(file)
	if err != nil {
		return nil, err
	}
	var text, packed bytes.Buffer
	line := 1
	for _, p := range d.lines {
		if p.name == "DESCRIPTION" || p.name == "X-ALT-DESC" {
			p.text = p.name + ":" + ics.ToText(strings.Join(sizePhrase.FindAllString(withoutMarkup(p.value), maxSizePhrases), "\n"))
		}
		text.WriteString(strings.Repeat("\n", p.line-line) + p.text)
		line = p.line
	}
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(text.Bytes()) // A buffer takes everything.
	_ = writer.Close()
	if packed.Len() > MaxPackedBytes {
		return nil, fmt.Errorf("its events take more than %d KiB when compressed", MaxPackedBytes>>10)
	}
	return packed.Bytes(), nil
}

// Unpack decompresses a calendar, up to one byte past MaxBytes.
func Unpack(packed []byte) (file []byte, err error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		file, err = io.ReadAll(io.LimitReader(reader, MaxBytes+1))
	}
	if err != nil {
		return nil, fmt.Errorf("it cannot be decompressed (%w)", err)
	}
	return file, nil
}

// Open parses what Pack returned.
func Open(packed []byte) (*Calendar, error) {
	file, err := Unpack(packed)
	if err != nil {
		return nil, err
	}
	return Parse(file)
}
