package natswatch

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATrickleKeepsAConnectionAndSilenceFreesAStuckWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		conn := watch(near, pingInterval)
		go func() { _, _ = io.Copy(io.Discard, conn) }()
		for range 20 {
			time.Sleep(6*time.Second + time.Millisecond)
			_, err := far.Write([]byte{0})
			require.NoError(t, err)
		}
		lastHeard := time.Now()
		_, err := conn.Write([]byte("nobody reads this"))
		assert.ErrorIs(t, err, ErrSilent)
		assert.LessOrEqual(t, time.Since(lastHeard), 8*time.Second)
	})
}

type ownTLS struct{ conn net.Conn }

func (d ownTLS) Dial(string, string) (net.Conn, error) { return d.conn, nil }

func (ownTLS) SkipTLSHandshake() bool { return true }

func TestACallersDialerAndIntervalAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		options := nats.GetDefaultOptions()
		for _, apply := range Options(nats.SetCustomDialer(ownTLS{near}), nats.PingInterval(time.Minute)) {
			require.NoError(t, apply(&options))
		}
		assert.True(t, options.CustomDialer.(dialer).SkipTLSHandshake())
		conn, err := options.CustomDialer.Dial("tcp", "")
		require.NoError(t, err)
		began := time.Now()
		_, err = conn.Read(make([]byte, 1))
		assert.ErrorIs(t, err, ErrSilent)
		assert.Equal(t, silentPings*time.Minute, time.Since(began))
	})
}
