package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/tidemark-dev/tidemark/services/console/api"
)

const (
	// writeTimeout bounds how long a client that reads slowly keeps its place among the requests that run.
	writeTimeout = 30 * time.Second
	// maxFilterValues bounds the work of one request.
	maxFilterValues = 32
)

// handler returns the answer to a request. Its error is the request's fault, unless it is a refusal.
type handler func(*http.Request) (any, error)

// refusal is an error with a status of its own.
type refusal struct {
	status int
	why    string
}

func (r refusal) Error() string { return r.why }

func (h handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := h(request)
	if err == nil {
		answer(w, http.StatusOK, body)
		return
	}
	refuse(w, statusOf(err), err.Error())
}

func statusOf(err error) int {
	if refused, is := errors.AsType[refusal](err); is {
		return refused.status
	}
	return http.StatusBadRequest
}

func refuse(w http.ResponseWriter, code int, why string) { answer(w, code, api.Failure{Error: why}) }

func begin(w http.ResponseWriter, code int, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	// Either fails only for a client that has gone, or a writer that has no deadlines.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.WriteHeader(code)
}

func answer(w http.ResponseWriter, code int, body any) {
	begin(w, code, "application/json")
	// This writes as it goes. encoding/json would hold the whole answer for as long as the client takes.
	if jsonv2.MarshalWrite(w, body, jsonv1.DefaultOptionsV1()) == nil {
		_, _ = io.WriteString(w, "\n")
	}
}

func listOf[T any](view api.View, items []T) api.List[T] {
	return api.List[T]{View: view, Items: items, Total: len(items)}
}

// parameters returns a request's query, which may have the known names only.
func parameters(request *http.Request, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(request.URL.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the query cannot be read: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown parameter %.40q: want %s", name, strings.Join(known, ", "))
		}
		if len(query[name]) > maxFilterValues {
			return nil, fmt.Errorf("%s may be given at most %d times", name, maxFilterValues)
		}
	}
	return query, nil
}

func number(query url.Values, name string, otherwise, least, most int) (int, error) {
	value, err := strconv.Atoi(cmp.Or(query.Get(name), strconv.Itoa(otherwise)))
	if err != nil || value < least || value > most {
		return 0, fmt.Errorf("%s must be from %d to %d", name, least, most)
	}
	return value, nil
}
