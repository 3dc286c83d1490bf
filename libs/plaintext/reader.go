package plaintext

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader gives what Of would, for a file that is too large to hold.
func NewReader(file io.Reader) io.Reader {
	return &unixLines{text: transform.NewReader(file, unicode.BOMOverride(transform.Nop))}
}

type unixLines struct {
	text        io.Reader
	afterReturn bool
}

func (u *unixLines) Read(into []byte) (kept int, err error) {
	for kept == 0 && err == nil && len(into) > 0 {
		var read int
		read, err = u.text.Read(into)
		for _, b := range into[:read] {
			repeated := b == '\n' && u.afterReturn
			u.afterReturn = b == '\r'
			if u.afterReturn {
				b = '\n'
			}
			if !repeated {
				into[kept] = b
				kept++
			}
		}
	}
	return kept, err
}
