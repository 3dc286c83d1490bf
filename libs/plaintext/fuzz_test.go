package plaintext

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func FuzzAStreamReadsAsTheWholeFile(f *testing.F) {
	for _, file := range []string{"", "a\r\r\n\nb\r", "\ufeffa\r\n\xff", "\xff\xfea\x00\r\x00\n\x00", "\xfe\xff\x00\r\xd8\x3d\xde\x00"} {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		for _, source := range []io.Reader{strings.NewReader(file), iotest.OneByteReader(strings.NewReader(file))} {
			text, err := io.ReadAll(NewReader(source))
			require.NoError(t, err)
			require.Equal(t, Of(file), string(text))
			require.NotContains(t, string(text), "\r")
		}
	})
}
