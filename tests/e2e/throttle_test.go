package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestAThrottledBindWaitsAsToldAndHoldsUpNoReset(t *testing.T) {
	c := labtest.New(t)
	c.Create(limited(8), lab.Node("small").CPU(4), inA("waiting", 6))
	product := c.StartProduct()
	c.AwaitState("waiting", lab.Marked)

	throttle, began := product.Proxy.Fail(lab.Binds("rival"), http.StatusTooManyRequests), time.Now()
	c.Create(inA("rival", 4))
	c.AwaitState("waiting", lab.QuotaExceeded)
	awaitHits(c, throttle, 3)
	assert.GreaterOrEqual(t, time.Since(began), 2*lab.RetryAfter, "a retry came sooner than the server allowed")

	throttle.Lift()
	c.AwaitHistory("rival", lab.Bound)
}
