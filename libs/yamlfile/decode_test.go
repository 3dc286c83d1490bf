package yamlfile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.yaml.in/yaml/v3"
)

type step struct {
	Name  string        `key:"name" required:"true"`
	Takes time.Duration `key:"takes" default:"1m"`
	Most  int           `key:"most" ifNull:"mistake"`
}

type recipe struct {
	Steps []step         `key:"steps"`
	Last  WithTree[step] `key:"last"`
}

var recipes = Schema{
	Read: func(*Decoder, *yaml.Node, any, Field) bool { return false },
	Check: func(d *Decoder, address any) {
		if s, is := address.(*step); is && s.Takes > time.Hour {
			d.WarnAt(d.At(&s.Takes), "that is long")
		}
	},
}

func TestAFileIsReadWithItsDefaultsAndAsItWasWritten(t *testing.T) {
	var r recipe
	d := Decode(recipes, Report{File: "f"}, []byte("steps: [&a {name: mix}]\nlast: {<<: *a, most: 2}"), &r)
	assert.Empty(t, d.Problems())
	assert.Equal(t, recipe{
		Steps: []step{{"mix", time.Minute, 0}},
		Last:  WithTree[step]{step{"mix", time.Minute, 2}, map[string]any{"name": "mix", "most": "2"}},
	}, r)
}

func TestEachProblemHasItsPlace(t *testing.T) {
	d := Decode(recipes, Report{File: "f", Lenient: true}, []byte("steps:\n- naem: a\n  takes: 2h\n  most:"), new(recipe))
	assert.True(t, d.Failed())
	assert.Equal(t, `f:2:3: error: unknown key "naem"; did you mean "name"?
f:3:10: warning: that is long
f:4:3: warning: most has no value, so it limits nothing; give it one, or remove the key to have no limit`, d.Problems().String())
}
