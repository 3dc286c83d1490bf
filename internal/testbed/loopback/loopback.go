// Package loopback picks ports for the servers that tests start.
package loopback

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

var taken sync.Map

// FreePort never returns a port twice. It stays below the ephemeral range, so that nothing takes
// the port by chance while its server is starting or restarting.
func FreePort() (port int, err error) {
	for range 200 {
		port = 12000 + rand.IntN(20000)
		if _, used := taken.LoadOrStore(port, true); used {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", address(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.Join(errors.New("no free port on loopback"), err)
}

// FreeAddress is FreePort as HOST:PORT.
func FreeAddress() (string, error) {
	port, err := FreePort()
	return address(port), err
}

func address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
