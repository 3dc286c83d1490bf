package forward

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
)

// These are no flags, since a command line is public.
const (
	tokenVariable   = "TIDEMARK_FORWARD_TOKEN"
	headersVariable = "TIDEMARK_FORWARD_HEADERS"
)

const maxCredentialBytes = 64 << 10

// reservedHeaders, and those that start with Ce-, belong to the event or to HTTP.
var reservedHeaders = []string{"Content-Type", "Content-Length", "Content-Encoding", "Transfer-Encoding", "Connection", "Traceparent"}

// credentials say where the operator's headers come from. No error quotes any part of one.
type credentials struct {
	tokenFile, headersFile string
	// user is from the URL.
	user *url.Userinfo
}

// headers reads the files anew, so they may be rotated.
func (c credentials) headers() (http.Header, error) {
	text, source, err := readSecret("--headers-file", c.headersFile, headersVariable)
	if err != nil {
		return nil, err
	}
	headers, err := parseHeaders(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	token, source, err := readSecret("--token-file", c.tokenFile, tokenVariable)
	switch token = strings.TrimSpace(token); {
	case err != nil:
		return nil, err
	case token == "" && c.tokenFile != "":
		return nil, fmt.Errorf("%s is empty", source)
	case strings.ContainsAny(token, " \t") || !httpguts.ValidHeaderFieldValue(token):
		return nil, fmt.Errorf("%s: want one word, without \"Bearer\"", source)
	case token != "":
		headers.Add("Authorization", "Bearer "+token)
	}
	if c.user != nil {
		basic := http.Request{Header: http.Header{}}
		password, _ := c.user.Password()
		basic.SetBasicAuth(c.user.Username(), password)
		headers.Add("Authorization", basic.Header.Get("Authorization"))
	}
	if len(headers.Values("Authorization")) > 1 {
		return nil, errors.New("give only one of a token, a header Authorization, and a user in the URL")
	}
	return headers, nil
}

// readSecret prefers the file to the variable, and says which it read.
func readSecret(flag, path, variable string) (text, source string, err error) {
	if path == "" {
		return os.Getenv(variable), variable, nil
	}
	file, err := os.Open(path)
	if err != nil {
		// The secret itself may have been given for the path.
		return "", "", fmt.Errorf("%s: %w", flag, cmp.Or(errors.Unwrap(err), err))
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxCredentialBytes+1))
	switch {
	case err != nil:
		return "", "", fmt.Errorf("%s: %w", flag, err)
	case len(content) > maxCredentialBytes:
		return "", "", fmt.Errorf("%s has more than %d KiB", flag, maxCredentialBytes>>10)
	}
	return plaintext.Of(string(content)), flag, nil
}

func parseHeaders(text string) (http.Header, error) {
	headers := http.Header{}
	for at, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		name, value = http.CanonicalHeaderKey(name), strings.TrimSpace(value)
		switch {
		case !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return nil, fmt.Errorf("line %d: want \"Name: value\"", at+1)
		case strings.HasPrefix(name, "Ce-") || slices.Contains(reservedHeaders, name):
			return nil, fmt.Errorf("line %d: that header is set for each event", at+1)
		}
		headers.Add(name, value)
	}
	return headers, nil
}
