package service

import (
	"fmt"
	"net/url"
	"os"
	"strings"
)

// addPasswords completes the URLs with the passwords that are given apart from them. Those are no
// flags, since a command line is public, and are taken byte for byte.
func (o *Options) addPasswords() (err error) {
	if o.NATS.URL, err = withNATSPassword(o.NATS.URL, "TIDEMARK_NATS_PASSWORD"); err != nil {
		return err
	}
	if o.NATS.CopyURL, err = withNATSPassword(o.NATS.CopyURL, "TIDEMARK_NATS_COPY_PASSWORD"); err != nil {
		return err
	}
	o.RedisURL = WithRedisPassword(o.RedisURL)
	return nil
}

// WithRedisPassword completes a URL, unless it is empty, with TIDEMARK_REDIS_PASSWORD.
func WithRedisPassword(address string) string {
	if password := os.Getenv("TIDEMARK_REDIS_PASSWORD"); password != "" && address != "" {
		return withPassword(address, password)
	}
	return address
}

func withNATSPassword(list, variable string) (string, error) {
	password := os.Getenv(variable)
	if password == "" || list == "" {
		return list, nil
	}
	addresses := strings.Split(list, ",")
	for i, address := range addresses {
		if !strings.Contains(address, "@") {
			return "", fmt.Errorf("%s needs a user: write the URL as nats://USER@HOST", variable)
		}
		addresses[i] = withPassword(strings.TrimSpace(address), password)
	}
	return strings.Join(addresses, ","), nil
}

// withPassword leaves an address that has a password of its own as it is. Package url would neither
// read a list of sentinels nor escape a comma, which separates NATS' servers.
func withPassword(address, password string) string {
	scheme, rest, found := strings.Cut(address, "://")
	scheme += "://"
	if !found {
		scheme, rest = "", address
	}
	at := strings.LastIndexByte(rest, '@')
	user, hosts := rest[:max(at, 0)], rest[at+1:]
	if strings.Contains(user, ":") {
		return address
	}
	return scheme + user + ":" + strings.ReplaceAll(url.QueryEscape(password), "+", "%20") + "@" + hosts
}
