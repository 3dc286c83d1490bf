package service

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/wait"
)

func TestRetryBacksOffUntilAnAttemptLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		backoff := wait.Backoff{Duration: time.Second, Factor: 2, Steps: 10, Cap: 3 * time.Second}
		var pauses []float64
		ended := time.Now()
		Retry(ctx, backoff, time.Minute, func() {
			pauses = append(pauses, time.Since(ended).Seconds())
			switch len(pauses) {
			case 5:
				time.Sleep(2 * time.Minute)
			case 7:
				cancel()
			}
			ended = time.Now()
		})
		assert.Equal(t, []float64{0, 1, 2, 3, 3, 1, 2}, pauses)
		Retry(ctx, backoff, time.Minute, func() { t.Error("an attempt began after the context ended") })
	})
}
