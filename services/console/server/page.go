package server

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/services/console/api"
)

// everything is the default limit of the lists that are whole unless a page is asked for.
const everything = math.MaxInt32

// page is the part of a list that a request asks for.
type page struct{ offset, limit int }

func pageOf(query url.Values, otherwise int) (page, error) {
	limit, limitErr := number(query, "limit", otherwise, 1, max(otherwise, api.MaxLimit))
	offset, offsetErr := number(query, "offset", 0, 0, math.MaxInt32)
	return page{offset, limit}, cmp.Or(limitErr, offsetErr)
}

// paged copies the page, so that a slow client holds that and not every item.
func paged[T any](view api.View, items []T, p page) api.List[T] {
	rest := items[min(p.offset, len(items)):]
	list := api.List[T]{View: view, Items: append([]T{}, rest[:min(p.limit, len(rest))]...), Total: len(items)}
	if len(rest) > p.limit {
		list.Next = p.offset + p.limit
	}
	return list
}

// searchOf returns the query of a list that once took no parameters. A program may send one of its own there, as against a cache.
func searchOf(request *http.Request) (url.Values, error) {
	query := request.URL.Query()
	if len(query["q"]) > maxFilterValues {
		return nil, fmt.Errorf("q may be given at most %d times", maxFilterValues)
	}
	return query, nil
}

// chosen reports whether a parameter has the one value that it may have.
func chosen(query url.Values, name, value string) (bool, error) {
	if given := query.Get(name); given != "" && given != value {
		return false, fmt.Errorf("%s must be %s", name, value)
	}
	return query.Get(name) == value, nil
}

// mentions reports whether any field has the text in it, in any letter case.
func mentions(text string, fields ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(strings.ToLower(field), text) })
}

// matching keeps the items that match some value of each filter that the query gives.
func matching[T any](items []T, filters map[string]func(T, string) bool, query url.Values) []T {
	for name, matches := range filters {
		if values := query[name]; values != nil {
			items = slices.DeleteFunc(items, func(item T) bool {
				return !slices.ContainsFunc(values, func(value string) bool { return matches(item, value) })
			})
		}
	}
	return items
}
