package embedded

import (
	"crypto/rand"
	"fmt"

	"github.com/alicebob/miniredis/v2"
)

// StartRedis also returns its URL. It has a password because other users of the machine can reach loopback too.
func StartRedis() (*miniredis.Miniredis, string, error) {
	password := rand.Text()
	redis := miniredis.NewMiniRedis()
	redis.RequireAuth(password)
	if err := redis.StartAddr("127.0.0.1:0"); err != nil {
		return nil, "", fmt.Errorf("embedded Redis: %w", err)
	}
	return redis, "redis://:" + password + "@" + redis.Addr(), nil
}
