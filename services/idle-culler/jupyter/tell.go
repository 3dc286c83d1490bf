package jupyter

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

// noticePath is served by the package in deploy/jupyter.
const noticePath = "tidemark/notice"

type notice struct {
	ID     string            `json:"id"`
	Cause  schemas.CullCause `json:"cause"`
	Reason string            `json:"reason"`
	Stops  time.Time         `json:"stops"`
	// SecondsLeft spares the server and the browser from comparing clocks.
	SecondsLeft float64 `json:"secondsLeft"`
	KeepSeconds float64 `json:"keepSeconds"`
	KeepsLeft   int     `json:"keepsLeft"`
}

// Tell gives the server a bulletin, and learns whether its user has asked to keep it running.
func (e Endpoint) Tell(ctx context.Context, bulletin culling.Bulletin) (receipt culling.Receipt) {
	receipt.From = time.Now().UTC()
	defer func() { receipt.Until = time.Now().UTC() }()
	var standing *notice
	if bulletin.WarningID != "" {
		standing = &notice{
			ID: bulletin.WarningID, Cause: bulletin.Cause, Reason: bulletin.Rule, Stops: bulletin.Stops,
			SecondsLeft: max(0, bulletin.Stops.Sub(receipt.From).Seconds()), KeepSeconds: bulletin.Extension.Seconds(), KeepsLeft: bulletin.ExtensionsLeft,
		}
	}
	content, err := json.Marshal(map[string]any{"notice": standing, "stopping": bulletin.Stopping, "validSeconds": bulletin.ValidFor.Seconds()})
	if err != nil {
		return receipt
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var reply struct{ Kept *string }
	if status, err := e.call(ctx, http.MethodPut, noticePath, content, &reply); err == nil && reply.Kept != nil {
		receipt.Taken, receipt.Kept = true, *reply.Kept
	} else {
		// Trouble at the server or at a proxy may pass.
		troubled := status == 0 || status == http.StatusTooManyRequests || status/100 == 5 && status != http.StatusNotImplemented
		receipt.Ignored = !troubled
	}
	return receipt
}
