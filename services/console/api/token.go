package api

import (
	"os"
	"strings"
)

const (
	// TokenVariable names the environment variable with the API's bearer token.
	TokenVariable = "TIDEMARK_API_TOKEN"
	// TokenHeader carries the token through the proxy of Kubernetes' API server, which keeps Authorization to itself.
	TokenHeader = "Tidemark-Token"
)

// Token is the API's bearer token, or empty. It is no flag, since other users can read those.
// A value from a Secret often ends with a newline, which is dropped.
func Token() string { return strings.TrimSpace(os.Getenv(TokenVariable)) }
