package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tidemark-dev/tidemark/libs/bus"
)

// ConsumerPasswordVariable is no flag, since a command line is public.
const ConsumerPasswordVariable = "TIDEMARK_NATS_CONSUMER_PASSWORD"

const (
	// ConsumerUser may read CAPACITY, and nothing else.
	ConsumerUser = "consumer"
	servicesUser = "services"
	keeperUser   = "keeper"
)

// accounts keeps consumers two steps from STATE, because NATS delivers and replies to subjects that a
// user may not publish to. CONSUMERS holds a copy of CAPACITY, and READERS, where they connect, no stream at all.
const accounts = `
accounts {
  TIDEMARK {
    jetstream: enabled
    users: [{user: services, password: unset}]
    exports: [{stream: "tidemark.capacity.>"}]
  }
  CONSUMERS {
    jetstream: {max_consumers: 256}
    users: [{user: keeper, password: unset}]
    imports: [{stream: {account: TIDEMARK, subject: "tidemark.capacity.>"}}]
    exports: [{service: "$JS.API.>", response_type: stream}, {service: "$JS.ACK.>"}, {service: "$JS.FC.>"}, {stream: ">"}]
  }
  READERS {
    limits: {max_connections: 256}
    imports: [
      {stream: {account: TIDEMARK, subject: "tidemark.capacity.>"}}
      {stream: {account: CONSUMERS, subject: ">"}}
      {service: {account: CONSUMERS, subject: "$JS.API.>"}}
      {service: {account: CONSUMERS, subject: "$JS.ACK.>"}}
      {service: {account: CONSUMERS, subject: "$JS.FC.>"}}
    ]
    users: [
      {user: consumer, password: unset, permissions: {publish: {allow: [
        "$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST",
        "$JS.API.STREAM.INFO.CAPACITY", "$JS.API.STREAM.MSG.GET.CAPACITY",
        "$JS.API.CONSUMER.>", "$JS.ACK.>", "$JS.FC.>"
      ]}}}
    ]
  }
}`

// addAccounts gives each user a password that only this process knows. Without one for the
// consumers, a client that shows no credentials is taken for their user.
func addAccounts(options *server.Options, consumerPassword string) error {
	if err := options.ProcessConfigString(accounts); err != nil {
		return err
	}
	for _, user := range options.Users {
		user.Password = rand.Text()
		if user.Username == ConsumerUser {
			user.Password = cmp.Or(consumerPassword, user.Password)
		}
	}
	if consumerPassword == "" {
		options.NoAuthUser = ConsumerUser
	}
	return nil
}

// listenOn opens the server to consumers. Without a password that is for this machine only,
// since the events name users and their pods.
func listenOn(options *server.Options, address, password string) error {
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || strings.Contains(host, "@") {
		return errors.New("want HOST:PORT, such as 127.0.0.1:4222")
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if password == "" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("%s is not a loopback address: set %s, with which the user %q can read CAPACITY", address, ConsumerPasswordVariable, ConsumerUser)
	}
	options.DontListen, options.Host, options.Port = false, host, int(port)
	if port == 0 {
		options.Port = server.RANDOM_PORT
	}
	return nil
}

// as says how to reach the server from this process as one of its users.
func (e *NATS) as(name string) bus.Server {
	way := bus.Server{InProcess: e}
	for _, user := range e.users {
		if user.Username == name {
			way.URL = "nats://" + name + ":" + user.Password + "@embedded"
		}
	}
	return way
}

// copyCapacity creates the consumers' stream. It must exist before the first event.
func (e *NATS) copyCapacity() error {
	conn, err := bus.Dial(e.as(keeperUser), "tidemark")
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.EnsureCapacity(context.Background(), 1)
}

// ForServices is how the services reach the server.
func (e *NATS) ForServices() bus.Server { return e.as(servicesUser) }
