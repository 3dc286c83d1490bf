package bus

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	statePrefix = "tidemark.state."
	// emptyToken stands for the empty key, which NATS cannot carry and no other key escapes to.
	emptyToken = "%"
)

func kindPrefix(kind state.Kind) string {
	return statePrefix + string(kind.Publisher()) + "." + string(kind) + "."
}

func recordSubject(kind state.Kind, key string) string { return kindPrefix(kind) + escapeToken(key) }

func leaderSubject(publisher state.Publisher) string {
	return statePrefix + string(publisher) + ".leader"
}

func parseSubject(subject string) (state.Kind, string, error) {
	_, rest, _ := strings.Cut(strings.TrimPrefix(subject, statePrefix), ".")
	kind, token, _ := strings.Cut(rest, ".")
	if token == emptyToken {
		return state.Kind(kind), "", nil
	}
	key, err := url.PathUnescape(token)
	if err != nil || token == "" || escapeToken(key) != token {
		return "", "", fmt.Errorf("%q is not an escaped key", token)
	}
	// The key outlives the message, and must not pin the whole subject.
	return state.Kind(kind), strings.Clone(key), nil
}

// beyondQuery percent-encodes what url.QueryEscape leaves, but for letters, digits, - and _.
var beyondQuery = strings.NewReplacer(".", "%2E", "~", "%7E", "+", "%20")

// escapeToken percent-encodes text into exactly one subject token that is no wildcard.
func escapeToken(text string) string {
	return cmp.Or(beyondQuery.Replace(url.QueryEscape(text)), emptyToken)
}

// matches reports whether a pattern with NATS' wildcards covers a subject.
func matches(pattern, subject string) bool {
	wanted, tokens := strings.Split(pattern, "."), strings.Split(subject, ".")
	for i, want := range wanted {
		if i == len(tokens) || want != ">" && want != "*" && want != tokens[i] {
			return false
		}
	}
	return len(wanted) == len(tokens) || wanted[len(wanted)-1] == ">"
}
