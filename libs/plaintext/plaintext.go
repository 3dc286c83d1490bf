// Package plaintext turns the bytes of a file that someone saved into text.
package plaintext

import (
	"errors"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrZeroByte is for a text with a zero byte, which UTF-16 without a byte order mark has in plenty.
var ErrZeroByte = errors.New("the file has a zero byte, so it may be UTF-16 without a byte order mark")

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Of returns a file with Unix line ends. A byte order mark says how it is encoded, and is dropped.
// A file without one is taken for UTF-8, and is not checked.
func Of[T string | []byte](file T) T {
	// The decoders replace what they cannot read, and never fail.
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(file))
	return T(lineEnds.Replace(text))
}
