// Command notifier posts to a webhook when a node is asked for, when that request is taken back,
// and when a notebook is about to be stopped. It reads NATS_URL and WEBHOOK_URL, and NATS_USER and
// NATS_PASSWORD if needed.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/schemas"
)

func main() {
	if err := run(os.Getenv("NATS_URL"), os.Getenv("WEBHOOK_URL")); err != nil {
		log.Fatal(err)
	}
}

func run(natsURL, webhook string) error {
	if target, err := url.Parse(webhook); err != nil || target.Host == "" || natsURL == "" {
		return errors.New("set NATS_URL and WEBHOOK_URL, each to a URL")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	options := consumer.Options{
		// The first run starts a minute back. Later ones go on where the last one stopped.
		Durable: "notifier",
		Since:   time.Now().Add(-time.Minute),
		Names:   []schemas.Name{schemas.NameScaleUpRequested, schemas.NameScaleUpRetracted, schemas.NameNotebookIdle, schemas.NameNotebookResumed},
		NATS:    []nats.Option{nats.UserInfo(os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD"))},
	}
	return consumer.Subscribe(ctx, natsURL, options, func(ctx context.Context, event consumer.Event) error {
		switch data := event.Data.(type) {
		case schemas.ScaleUpRequested:
			// Nobody waits for a placeholder.
			if !data.Placeholder {
				return post(ctx, webhook, event.ID, fmt.Sprintf("%s in %s needs a new node.", event.Subject, data.Queue))
			}
		case schemas.ScaleUpRetracted:
			if !data.Placeholder {
				return post(ctx, webhook, event.ID, fmt.Sprintf("%s no longer asks for a node: %s.", event.Subject, data.Reason))
			}
		case schemas.NotebookIdle:
			if !data.DryRun {
				return post(ctx, webhook, event.ID, fmt.Sprintf("A notebook of %s stops at %s.", data.User, data.Stops.Format("15:04 MST")))
			}
		case schemas.NotebookResumed:
			if !data.DryRun {
				return post(ctx, webhook, event.ID, fmt.Sprintf("A notebook of %s runs on after all.", data.User))
			}
		}
		return nil
	})
}

// plain keeps a user's name from becoming a link or a mention in Slack.
var plain = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// client follows no redirect, which would drop the body and still look like a success.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func post(ctx context.Context, webhook, id, text string) error {
	body, err := json.Marshal(map[string]string{"text": plain.Replace(text)})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, webhook, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	// An event may come twice. Its id lets the receiver tell.
	request.Header.Set("Idempotency-Key", id)
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	response, err := client.Do(request)
	if err != nil {
		// The outer error quotes the URL, which is a secret.
		return fmt.Errorf("the webhook: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the webhook answered %s", response.Status)
	}
	return nil
}
