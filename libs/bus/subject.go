package bus

import (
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

// escapeToken percent-encodes text into exactly one subject token that is no wildcard.
func escapeToken(text string) string {
	if text == "" {
		return emptyToken
	}
	if !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	const digits = "0123456789ABCDEF"
	token := make([]byte, 0, len(text)+16)
	for _, b := range []byte(text) {
		if needsEscape(rune(b)) {
			token = append(token, '%', digits[b>>4], digits[b&15])
		} else {
			token = append(token, b)
		}
	}
	return string(token)
}

func needsEscape(r rune) bool {
	plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_'
	return !plain
}
