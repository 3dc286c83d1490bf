package plaintext

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAByteOrderMarkSaysHowAFileIsEncoded(t *testing.T) {
	long := strings.Repeat("é", 1000)
	for file, want := range map[string]string{
		"": "", "a": "a", "a\r\nb\rc\n": "a\nb\nc\n", "\ufeff" + long: long, "caf\xe9": "caf\xe9",
		"\xff\xfea\x00\xe9\x00": "aé", "\xfe\xff\x00a\x00\xe9": "aé", "a\x00b\x00": "a\x00b\x00",
	} {
		assert.Equal(t, want, Of(file))
		assert.Equal(t, want, string(Of([]byte(file))))
	}
}
