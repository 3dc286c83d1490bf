package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

const (
	callTimeout    = 10 * time.Second
	maxAnswerBytes = 256 << 20
	askAgainAfter  = 200 * time.Millisecond
)

// StartPatience lets a command follow the start of Tidemark at once.
const StartPatience = 3 * time.Second

// ErrNotFound is in the error for something that the API does not have.
var ErrNotFound = errors.New("not found")

// Client says where the API is, and how to call it.
type Client struct {
	// URL is the base address, without Prefix.
	URL string
	// Token may be empty, and HTTP nil for the default client.
	Token string
	HTTP  *http.Client
	// Timeout is that of one call, if it may take longer than most.
	Timeout time.Duration
	// Patience is how long a server that has just started is asked again, while its status or list is Partial.
	Patience time.Duration
}

// GetAsks reads /asks page by page, up to a limit, or to the end for 0.
func GetAsks(ctx context.Context, client Client, filters url.Values, limit int) (asks Asks, err error) {
	query := url.Values{}
	maps.Copy(query, filters)
	for {
		size := MaxLimit
		if limit > 0 {
			size = min(size, limit-len(asks.Items))
		}
		query.Set("limit", strconv.Itoa(size))
		query.Set("offset", strconv.Itoa(len(asks.Items)))
		earlier, folded := asks.Items, asks.Folded
		asks, err = Get[Asks](ctx, client, "/asks?"+query.Encode())
		if err != nil {
			return asks, err
		}
		if earlier != nil {
			asks.Items = append(earlier, asks.Items...)
		}
		if folded != nil {
			maps.Copy(folded, asks.Folded)
			asks.Folded = folded
		}
		if asks.Next == 0 || len(asks.Items) == len(earlier) || limit > 0 && len(asks.Items) >= limit {
			return asks, nil
		}
	}
}

// Get reads a path under Prefix.
func Get[T any](ctx context.Context, client Client, path string) (T, error) {
	for began := time.Now(); ; {
		answer, err := getOnce[T](ctx, client, path)
		viewed, has := any(answer).(interface{ view() View })
		if err != nil || !has || !viewed.view().Partial() || time.Since(began) >= client.Patience {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return answer, nil
		case <-time.After(askAgainAfter):
		}
	}
}

func (s Status) view() View { return s.View }

func (l List[T]) view() View { return l.View }

func getOnce[T any](ctx context.Context, client Client, path string) (answer T, err error) {
	base, err := url.Parse(client.URL)
	if err != nil || base.Host == "" || base.User != nil || base.Scheme != "http" && base.Scheme != "https" {
		return answer, errors.New("--server must be an http:// or https:// URL without credentials")
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(client.Timeout, callTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, client.URL+Prefix+path, nil)
	if err != nil {
		return answer, err
	}
	if client.Token != "" {
		request.Header.Set("Authorization", "Bearer "+client.Token)
	}
	response, err := cmp.Or(client.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return answer, fmt.Errorf("cannot reach Tidemark at %s (%w): run `tidemark up`, or give its address with --server", client.URL, errors.Unwrap(err))
	}
	defer response.Body.Close()
	body := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode == http.StatusOK && body.Decode(&answer) == nil {
		return answer, nil
	}
	var refusal Failure
	if body.Decode(&refusal) == nil && refusal.Error != "" {
		if response.StatusCode == http.StatusNotFound {
			return answer, fmt.Errorf("%w at %s: %s", ErrNotFound, client.URL, wording.Escape(refusal.Error))
		}
		return answer, fmt.Errorf("%s answered: %s", client.URL, wording.Escape(refusal.Error))
	}
	return answer, fmt.Errorf("%s is not Tidemark's API: it answered with status %d and something else", client.URL, response.StatusCode)
}
