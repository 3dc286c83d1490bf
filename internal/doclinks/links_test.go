// Package doclinks checks the links between the repository's Markdown files and to its code.
package doclinks

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	// GitHub leaves these out of a heading's anchor.
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	repository := os.DirFS("../..")
	pages := markdownFiles(t, repository)
	require.Contains(t, pages, "docs/architecture.md")
	for _, page := range pages {
		assert.Empty(t, brokenLinks(t, repository, page), page)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"main.go":       {},
		"docs/other.md": {Data: []byte("# `tidemark.yaml` keys\n## Limits\n## Limits\n```sh\n# comment\n```\n")},
		"docs/page.md": {Data: []byte("# Top\n" +
			"[a](#top) [`b`](../main.go) [c](other.md#tidemarkyaml-keys) [d](other.md#limits-1) [e](https://example.com) `[f](code)`\n" +
			"[g](#bottom) ![h](gone.png) [i](other.md#comment) [j](../main.go#L1)\n")},
	}
	assert.Equal(t, []string{"#bottom", "gone.png", "other.md#comment", "../main.go#L1"}, brokenLinks(t, files, "docs/page.md"))
}

func markdownFiles(t *testing.T, files fs.FS) (pages []string) {
	require.NoError(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "node_modules"}, entry.Name()):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			pages = append(pages, name)
		}
		return nil
	}))
	return pages
}

func brokenLinks(t *testing.T, files fs.FS, page string) (broken []string) {
	text := codeSpan.ReplaceAllString(prose(t, files, page), "")
	for _, match := range link.FindAllStringSubmatch(text, -1) {
		if target := match[1]; !strings.Contains(target, ":") && !exists(t, files, page, target) {
			broken = append(broken, target)
		}
	}
	return broken
}

func exists(t *testing.T, files fs.FS, page, target string) bool {
	relative, anchor, _ := strings.Cut(target, "#")
	name := page
	if relative != "" {
		name = path.Join(path.Dir(page), relative)
	}
	if _, err := fs.Stat(files, name); err != nil {
		return false
	}
	return anchor == "" || path.Ext(name) == ".md" && slices.Contains(anchors(prose(t, files, name)), anchor)
}

// anchors names each heading as GitHub does, which numbers those that repeat.
func anchors(text string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		repeats := seen[name]
		seen[name]++
		if repeats > 0 {
			name = fmt.Sprintf("%s-%d", name, repeats)
		}
		names = append(names, name)
	}
	return names
}

// prose returns a page without its blocks of code.
func prose(t *testing.T, files fs.FS, page string) string {
	content, err := fs.ReadFile(files, page)
	require.NoError(t, err)
	return codeBlock.ReplaceAllString(string(content), "")
}
