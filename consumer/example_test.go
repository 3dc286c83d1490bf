package consumer_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/schemas"
)

func ExampleSubscribe() {
	options := consumer.Options{Durable: "greeter", Since: time.Now(), Namespaces: []string{"jhub"}}
	err := consumer.Subscribe(context.Background(), "nats://127.0.0.1:4222", options, func(_ context.Context, event consumer.Event) error {
		switch data := event.Data.(type) {
		case schemas.AskPlaced:
			fmt.Printf("%q waited %.0f s\n", data.User, data.WaitedSeconds)
		case schemas.ScaleUpRequested:
			fmt.Printf("%q needs a new node\n", data.User)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}
