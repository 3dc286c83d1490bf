package server

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/report"
)

const (
	// maxReports bounds the reports in memory, from their reading until their last byte is sent.
	maxReports = 2
	// maxWaitingReports leaves most of maxConcurrent to the other paths.
	maxWaitingReports, reportWait = 8, 10 * time.Second

	formatJSON, formatArticle = "json", "article"
)

// reports serves /report.
type reports struct {
	ledger            ledger.Reader
	mirror            *mirror
	admitted, running chan struct{}
	maxRows           int
	// large is the one request that may have over a quarter of maxRows.
	large atomic.Pointer[http.Request]
}

func newReports(store ledger.Reader, m *mirror) *reports {
	return &reports{ledger: store, mirror: m, maxRows: report.MaxRows, admitted: make(chan struct{}, maxReports+maxWaitingReports), running: make(chan struct{}, maxReports)}
}

// reportRequest is what a request asks for, and the settings that it is answered by.
type reportRequest struct {
	query    report.Query
	file     report.File
	settings *config.Settings
	view     api.View
}

func (r *reportRequest) ledgerZone() *time.Location {
	if r.settings == nil {
		return time.UTC
	}
	return r.settings.Ledger.Zone()
}

func (s *reports) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	asked, err := s.parse(request)
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	leave, entered := s.enter(request.Context())
	if !entered {
		refuseReport(w, errBusy)
		return
	}
	defer leave()
	defer s.large.CompareAndSwap(request, nil)
	made, err := s.make(request, asked)
	if err != nil {
		refuseReport(w, err)
		return
	}
	switch file := asked.file; file.Format {
	case formatJSON:
		answer(w, http.StatusOK, made)
	case formatArticle:
		send(w, "text/html", "article.html", func(to io.Writer) error { return report.WriteArticle(to, made) })
	case report.HTML:
		send(w, "text/html", file.Name(made), func(to io.Writer) error { return file.Write(to, made) })
	default:
		send(w, "text/csv", file.Name(made), func(to io.Writer) error { return file.Write(to, made) })
	}
}

var errBusy = refusal{http.StatusTooManyRequests, "too many reports are being made at once: try again shortly"}

func refuseReport(w http.ResponseWriter, err error) {
	if errors.Is(err, errBusy) {
		w.Header().Set("Retry-After", "10")
	}
	refuse(w, statusOf(err), err.Error())
}

func (s *reports) parse(request *http.Request) (asked reportRequest, err error) {
	values, err := parameters(request, append([]string{"format", "separator", "account"}, report.Parameters...)...)
	if err != nil {
		return asked, err
	}
	asked.file = report.File{Format: cmp.Or(values.Get("format"), formatJSON), Account: values.Get("account")}
	switch asked.file.Format {
	case formatJSON, formatArticle, report.CSV, report.FOCUS, report.HTML:
	default:
		return asked, fmt.Errorf("format cannot be %s: want json, csv, focus or html", wording.Quote(asked.file.Format))
	}
	if asked.file.Separator, err = report.ParseSeparator(values.Get("separator")); err != nil {
		return asked, err
	}
	now := time.Now()
	asked.view = s.mirror.read(now, func(r *records) {
		if r.config != nil {
			asked.settings = &r.config.Settings
		}
	})
	asked.query, err = report.ParseQuery(values, asked.ledgerZone(), now)
	return asked, err
}

// enter waits for a turn, unless too many do.
func (s *reports) enter(ctx context.Context) (leave func(), entered bool) {
	select {
	case s.admitted <- struct{}{}:
	default:
		return nil, false
	}
	select {
	case s.running <- struct{}{}:
		return func() { <-s.running; <-s.admitted }, true
	case <-ctx.Done():
	case <-time.After(reportWait):
	}
	<-s.admitted
	return nil, false
}

// allow says whether a report may grow to some rows.
func (s *reports) allow(request *http.Request, rows int) error {
	switch {
	case rows > s.maxRows:
		return refusal{http.StatusUnprocessableEntity, fmt.Sprintf("the report would have over %d rows: take a shorter period, group by less, or add a filter", s.maxRows)}
	case rows > s.maxRows/4 && !s.large.CompareAndSwap(nil, request) && s.large.Load() != request:
		return errBusy
	}
	return nil
}

var errSlowReport = refusal{http.StatusServiceUnavailable, "the report took over " + wording.Duration(api.ReportTimeout) + " to read: take a shorter period"}

func (s *reports) make(request *http.Request, asked reportRequest) (*api.Report, error) {
	ctx, cancel := context.WithTimeoutCause(request.Context(), api.ReportTimeout, errSlowReport)
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	builder := report.NewBuilder(asked.query, asked.settings)
	// Unpacking a table takes about as long as adding it, so the next is read meanwhile.
	var adding sync.WaitGroup
	coverage, err := s.ledger.Read(ctx, asked.query.Ledger(asked.ledgerZone()), func(period ledger.Period, table *ledger.Table) {
		if adding.Wait(); ctx.Err() != nil {
			return
		}
		adding.Go(func() {
			builder.Add(period, table)
			if err := s.allow(request, builder.Rows()); err != nil {
				giveUp(err)
			}
		})
	})
	adding.Wait()
	if cause := context.Cause(ctx); cause != nil {
		return nil, cause
	}
	if err != nil {
		return nil, refusal{http.StatusServiceUnavailable, "cannot read " + err.Error()}
	}
	made := builder.Finish(coverage, time.Now())
	made.View = asked.view
	if asked.file.Format == report.FOCUS {
		if err := report.CheckFOCUS(made); err != nil {
			return nil, refusal{http.StatusUnprocessableEntity, err.Error()}
		}
	}
	return made, nil
}

// send answers with a file to save. A browser that shows it all the same runs nothing in it.
func send(w http.ResponseWriter, contentType, name string, write func(io.Writer) error) {
	w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name))
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src 'unsafe-inline'")
	begin(w, http.StatusOK, contentType+"; charset=utf-8")
	buffered := bufio.NewWriter(w)
	if write(buffered) != nil || buffered.Flush() != nil {
		// Half a file must not pass for a whole one.
		panic(http.ErrAbortHandler)
	}
}
