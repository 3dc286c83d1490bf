package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUsersTextCannotSteerTheTerminal(t *testing.T) {
	var text strings.Builder
	p := NewPrinter(&text)
	p.Line("%s %v %s %d", "a\x1b[2J", errors.New("b\nc"), Styled{Red, "Zoë\u202e"}, 4)
	p.Table([]string{"USER", "POOL"}, [][]string{{"x\ty", ""}})
	require.NoError(t, p.Err())
	assert.Equal(t, `a\x1b[2J b\nc Zoë\u202e 4`+"\nUSER   POOL\n"+`x\ty   -`+"\n", text.String())
}

func TestOutputFormats(t *testing.T) {
	var output Output
	require.Error(t, output.Set("wide"))
	for format, want := range map[string]string{"text": "two\n", "json": "{\n  \"seats\": 2\n}\n", "yaml": "seats: 2\n"} {
		var text strings.Builder
		require.NoError(t, output.Set(format))
		require.NoError(t, output.Print(&text, map[string]int{"seats": 2}, func(p *Printer) { p.Line("two") }))
		assert.Equal(t, want, text.String())
	}
}

func TestEveryFormatCarriesCharactersThatSteerATerminal(t *testing.T) {
	for _, output := range []Output{"json", "yaml"} {
		var text strings.Builder
		assert.NoError(t, output.Print(&text, map[string]string{"user": "a\u009bb"}, nil))
		assert.NotContains(t, text.String(), "\u009b")
		assert.Contains(t, strings.ToLower(text.String()), "9bb")
	}
}
