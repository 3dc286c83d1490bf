// Package redisclient makes clients of Redis that neither hang nor send anything twice.
package redisclient

import (
	"errors"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	sentinelScheme = "redis+sentinel://"
	sentinelPort   = "26379"
	// noRetries is how go-redis spells it: 0 means three. A resent transaction could run twice.
	noRetries = -1
	// maxIdle is short because a pool's connections fall silent together, and each would cost a call its timeout.
	maxIdle     = 4 * time.Second
	dialTimeout = 2 * time.Second
)

// go-redis would log every failed dial to stderr; its users say it once.
var silence = sync.OnceFunc(logging.Disable)

// The parsers' own errors quote the URL, or parts of a password that needed escaping.
var (
	errURL         = errors.New("want redis://[user:password@]host[:port][/db], rediss://… or redis+sentinel://…, with special characters percent-encoded")
	errSentinelURL = errors.New("want redis+sentinel://[user:password@]host[:port][,host[:port]…]/master, with special characters percent-encoded")
)

// New takes a redis://, rediss:// or redis+sentinel:// URL, and does not use the network. It also returns an address that
// is safe to log. With its default settings a client blocks for up to 40 s on a server that hangs, whatever the context says.
func New(address string) (*redis.Client, string, error) {
	silence()
	if rest, found := strings.CutPrefix(address, sentinelScheme); found {
		options, err := parseSentinel(rest)
		if err != nil {
			return nil, "", err
		}
		options.ContextTimeoutEnabled, options.MaxRetries = true, noRetries
		options.DialTimeout, options.DialerRetries = dialTimeout, 1
		options.ConnMaxIdleTime = maxIdle
		return redis.NewFailoverClient(options), strings.Join(options.SentinelAddrs, ",") + "/" + options.MasterName, nil
	}
	options, err := redis.ParseURL(address)
	// An unescaped # in a password leaves the part before it where the host should be.
	if err != nil || strings.Contains(address, "#") {
		return nil, "", errURL
	}
	options.ContextTimeoutEnabled, options.MaxRetries = true, noRetries
	options.DialTimeout, options.DialerRetries = dialTimeout, 1
	if options.ConnMaxIdleTime <= 0 || options.ConnMaxIdleTime > maxIdle {
		options.ConnMaxIdleTime = maxIdle
	}
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClient(options), options.Addr, nil
}

// parseSentinel reads what follows the scheme, whose list of hosts net/url does not take.
// The credentials are offered to the sentinels and to the master alike.
func parseSentinel(rest string) (*redis.FailoverOptions, error) {
	options := &redis.FailoverOptions{}
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		user, password, _ := strings.Cut(rest[:at], ":")
		var userErr, passwordErr error
		options.Username, userErr = url.PathUnescape(user)
		options.Password, passwordErr = url.PathUnescape(password)
		if userErr != nil || passwordErr != nil {
			return nil, errSentinelURL
		}
		options.SentinelUsername, options.SentinelPassword = options.Username, options.Password
		rest = rest[at+1:]
	}
	hosts, master, _ := strings.Cut(rest, "/")
	if master == "" || strings.ContainsAny(master, "/?#") {
		return nil, errSentinelURL
	}
	options.MasterName = master
	for host := range strings.SplitSeq(hosts, ",") {
		parsed, err := url.Parse("redis://" + host)
		if err != nil || parsed.Hostname() == "" {
			return nil, errSentinelURL
		}
		if parsed.Port() == "" {
			host = net.JoinHostPort(parsed.Hostname(), sentinelPort)
		}
		options.SentinelAddrs = append(options.SentinelAddrs, host)
	}
	return options, nil
}
