package chart

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestYourOwnNATSAndRedisOverTLSWithAPrivateCA(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("Go reads SSL_CERT_DIR on Linux, where the pods run, and not on macOS")
	}
	r := newRelease(t)
	// The lab's certificate signs itself, so it serves as the CA and for both ends.
	certFile, keyFile := filepath.Join(r.Dir, "server.crt"), filepath.Join(r.Dir, "server.key")
	cert, err := os.ReadFile(certFile)
	require.NoError(t, err)
	key, err := os.ReadFile(keyFile)
	require.NoError(t, err)
	program, err := lab.NATSProgram(t.Context())
	require.NoError(t, err)
	address := r.address("own-nats", 4222)
	host, port, _ := net.SplitHostPort(address)
	server := lab.NewProcess(r.dir, "own-nats", program, "--jetstream", "--store_dir", r.dir, "--addr", host, "--port", port,
		"--user", "tidemark", "--pass", anyCharacter, "--tlsverify", "--tlscert", certFile, "--tlskey", keyFile, "--tlscacert", certFile)
	require.NoError(t, server.Start())
	t.Cleanup(server.Kill)
	program, err = lab.Program(t.Context(), "redis-server")
	labtest.Need(t, err)
	redisAddress := r.address("own-redis", 6379)
	host, port, _ = net.SplitHostPort(redisAddress)
	store := lab.NewProcess(r.dir, "own-redis", program, "--save", "", "--bind", host, "--port", "0", "--tls-port", port,
		"--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-auth-clients", "no", "--requirepass", anyCharacter)
	require.NoError(t, store.Start())
	t.Cleanup(store.Kill)

	for name, data := range map[string]map[string][]byte{
		"my-nats": {"url": []byte("tls://tidemark@" + address + "\n"), "password": []byte(anyCharacter)}, "my-nats-client": {"tls.crt": cert, "tls.key": key},
		"my-ca": {"ca.crt": cert}, "my-redis": {"url": []byte("rediss://" + redisAddress), "password": []byte(anyCharacter)},
	} {
		r.Create(lab.Raw(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: lab.Namespace}, Data: data}))
	}
	r.helm("install", "tidemark", chartDir, "--values", chartDir+"/examples/external-stores.yaml", "--set", "externalNats.streamReplicas=1")
	assert.Len(t, r.templates(), len(services)+1)
	r.awaitReady(r.start("watcher", 0), r.start("scheduler-core", 0), r.start("console", 0))

	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(cert))
	client := redis.NewClient(&redis.Options{Addr: redisAddress, Password: anyCharacter, TLSConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}})
	defer client.Close()
	r.Await("the core has written to Redis", func() bool { return client.DBSize(t.Context()).Val() > 0 })
}

func (r *release) natsUser(user string) nats.Option {
	password := r.secret("tidemark-credentials")["nats-"+user]
	if user == "consumer" {
		password = r.secret("tidemark-consumer")["password"]
	}
	return nats.UserInfo(user, string(password))
}

func (r *release) redis(password string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: r.address("redis-0", 6379), Password: password})
	r.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (r *release) dial(user string) *nats.Conn {
	conn, err := nats.Connect(r.address("nats-0", 4222), r.natsUser(user), nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	require.NoError(r.t, err)
	r.t.Cleanup(conn.Close)
	return conn
}

// requireViolation relies on the server's answering in order: its complaint comes before the pong.
func requireViolation(t *testing.T, conn *nats.Conn, subject string) {
	t.Helper()
	require.NoError(t, conn.Flush())
	require.ErrorIs(t, conn.LastError(), nats.ErrPermissionViolation, subject)
	require.ErrorContains(t, conn.LastError(), `"`+subject+`"`)
}

func (r *release) checkNATS() {
	_, err := nats.Connect(r.address("nats-0", 4222))
	assert.ErrorIs(r.t, err, nats.ErrAuthorization)

	owners := map[string]string{
		"tidemark.capacity.ask.placed": "scheduler-core", "tidemark.capacity.headroom.changed": "headroom-accountant",
		"tidemark.capacity.scaleup.requested": "autoscale-signaler", "tidemark.capacity.notebook.culled": "idle-culler",
		"$JS.API.STREAM.DELETE.STATE": "", "$JS.API.STREAM.PURGE.CAPACITY": "", "$JS.API.STREAM.UPDATE.CAPACITY": "",
	}
	for _, service := range services {
		owners["tidemark.state."+service+".leader"] = service
	}
	for _, user := range append([]string{"console", "keeper", "consumer"}, services...) {
		conn := r.dial(user)
		for subject, owner := range owners {
			if owner != user {
				require.NoError(r.t, conn.Publish(subject, nil))
				requireViolation(r.t, conn, subject)
			}
		}
		if user != "keeper" && user != "consumer" {
			_, err := conn.SubscribeSync("_INBOX.>")
			require.NoError(r.t, err)
			requireViolation(r.t, conn, "_INBOX.>")
		}
	}

	streams, err := jetstream.New(r.dial("consumer"))
	require.NoError(r.t, err)
	var names []string
	for name := range streams.StreamNames(r.t.Context()).Name() {
		names = append(names, name)
	}
	assert.Equal(r.t, []string{schemas.Stream}, names)
	_, err = streams.CreateConsumer(r.t.Context(), bus.StateStream, jetstream.ConsumerConfig{})
	assert.ErrorIs(r.t, err, jetstream.ErrStreamNotFound)
}

func (r *release) checkNATSMemory() {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, "http://"+r.address("nats-0", 8222)+"/jsz", nil)
	require.NoError(r.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(r.t, err)
	defer response.Body.Close()
	var said struct {
		Config struct {
			MaxMemory int64 `json:"max_memory"`
		}
	}
	require.NoError(r.t, json.NewDecoder(response.Body).Decode(&said))
	container := r.templates()["nats"].Spec.Containers[0]
	limit := container.Resources.Limits.Memory().Value()
	assert.Equal(r.t, limit/2, said.Config.MaxMemory)
	assert.Contains(r.t, container.Env, corev1.EnvVar{Name: "GOMEMLIMIT", Value: fmt.Sprint(limit * 4 / 5)})
}

// checkDurableReader also aims an answer of JetStream at the stream, which must not store it.
func (r *release) checkDurableReader() {
	conn := r.dial("consumer")
	answers, err := conn.SubscribeSync(schemas.SubjectPrefix + "not.anevent")
	require.NoError(r.t, err)
	require.NoError(r.t, conn.PublishRequest("$JS.API.STREAM.INFO.CAPACITY", answers.Subject, nil))
	_, err = answers.NextMsg(time.Minute)
	require.NoError(r.t, err)

	options := consumer.Options{Durable: "reader", NATS: []nats.Option{r.natsUser("consumer")}, OnError: func(err error) { assert.NoError(r.t, err) }}
	read := map[string]int{}
	for range 2 {
		require.NoError(r.t, consumer.Replay(r.t.Context(), r.address("nats-0", 4222), options, func(_ context.Context, event consumer.Event) error {
			read[event.ID]++
			assert.Equal(r.t, 1, read[event.ID], "the position was not kept")
			return nil
		}))
	}
	assert.NotEmpty(r.t, read)
}
