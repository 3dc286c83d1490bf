package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func call(method, target, etag string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	servePage(response, request)
	return response
}

func TestEveryFileHasATypeAndThePolicy(t *testing.T) {
	require.NoError(t, fs.WalkDir(pages, "pages", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		target := strings.TrimPrefix(name, "pages")
		response := call(http.MethodGet, target, "")
		assert.Equal(t, http.StatusOK, response.Code, name)
		assert.NotEmpty(t, response.Header().Get("Content-Type"), name)
		assert.Contains(t, response.Header().Get("Content-Security-Policy"), "default-src 'none'", name)
		assert.Equal(t, http.StatusNotModified, call(http.MethodGet, target, response.Header().Get("ETag")).Code, name)
		return nil
	}))
}

func TestOnlyFilesAreServed(t *testing.T) {
	assert.Contains(t, call(http.MethodGet, "/", "").Body.String(), "<title>Tidemark</title>")
	for _, target := range []string{"/uplot", "/uplot/", "/../console.go", "/missing.js"} {
		assert.Equal(t, http.StatusNotFound, call(http.MethodGet, target, "").Code, target)
	}
	assert.Equal(t, http.StatusMethodNotAllowed, call(http.MethodPost, "/", "").Code)
}
