// Package credentials reads the tokens and certificate authorities that operators mount as files.
package credentials

import (
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
)

const maxTokenBytes = 16 << 10

// Token reads the token in a file. No error repeats what the file holds.
func Token(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("reading the token: %w", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxTokenBytes+1))
	if err != nil {
		return "", fmt.Errorf("reading the token: %w", err)
	}
	return TokenIn(string(content), path)
}

// TokenIn returns the token in a text. Its errors say where the text is from.
func TokenIn(text, where string) (string, error) {
	token := strings.TrimSpace(plaintext.Of(text))
	if token == "" {
		return "", fmt.Errorf("there is no API token in %s", where)
	}
	if len(text) > maxTokenBytes || strings.ContainsFunc(token, unicode.IsControl) {
		return "", fmt.Errorf("%s holds more than an API token", where)
	}
	return token, nil
}

// Authorities returns the system's certificate authorities and those in a PEM file.
// Without a file it returns nil, which crypto/tls takes for the system's.
func Authorities(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	authorities, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the certificate authority: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(plaintext.Of(authorities)) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}
