package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/services/console/report"
)

//go:embed pages
var pages embed.FS

// policy admits only the console's own files. Its last two rules make the browser refuse to parse a string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes does not come from the host's table, since a browser refuses a module of the wrong type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
	"":      "text/plain; charset=utf-8",
}

// servePage serves the page at / and its files beside it. They hold no data, so they need no token:
// the page reads everything from the API.
func servePage(w http.ResponseWriter, request *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	name := cmp.Or(strings.TrimPrefix(request.URL.Path, "/"), "index.html")
	content, err := pages.ReadFile("pages/" + name)
	if name == "report.css" {
		content, err = []byte(report.Style), nil
	}
	switch {
	case err != nil:
		http.NotFound(w, request)
	case request.Method != http.MethodGet && request.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "the console is read-only", http.StatusMethodNotAllowed)
	default:
		header.Set("Content-Type", contentTypes[path.Ext(name)])
		// Revalidating each file keeps the modules of two releases apart.
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
		http.ServeContent(w, request, name, time.Time{}, bytes.NewReader(content))
	}
}
