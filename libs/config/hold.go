package config

import (
	"strings"

	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// HoldProperty is the queue property whose value is an operator's reason for starting nothing in the queue.
const HoldProperty = "tidemark.dev/hold"

const (
	// maxHoldRunes bounds a reason, which is copied to every pod that waits.
	maxHoldRunes = 300
	noHoldReason = "no reason was given"
)

// holdReason returns what pods are told, on one line, or "" for no hold. A value that YAML could
// take for a boolean means what it says, in quotes or not, since tools add and drop those.
func holdReason(written string) (reason string, cut bool) {
	reason = strings.Join(strings.Fields(written), " ")
	switch strings.ToLower(reason) {
	case "false", "no", "n", "off", "0":
		return "", false
	case "true", "yes", "y", "on", "1":
		return noHoldReason, false
	}
	if runes := []rune(wording.Escape(reason)); len(runes) > maxHoldRunes {
		return string(runes[:maxHoldRunes]) + "...", true
	}
	return wording.Escape(reason), false
}

// checkHold refuses only what could mean either. A hold may be urgent, and must not wait for better words.
func (d *decoder) checkHold(at yamlfile.Position, written string) {
	switch reason, cut := holdReason(written); {
	case strings.TrimSpace(written) == "":
		d.MistakeAt(at, "property %s has no text", HoldProperty).Advise("write why the queue is held, or remove the property to release it")
	case reason == "":
		d.WarnAt(at, "property %s is %s, which holds nothing and lifts no hold on a queue above", HoldProperty, wording.Quote(written)).Advise("remove it, or write why the queue is held")
	case reason == noHoldReason:
		d.WarnAt(at, "property %s holds the queue, but gives no reason", HoldProperty).Advise("write what the owners of its pods should read")
	case cut:
		d.WarnAt(at, "property %s is cut to %d characters", HoldProperty, maxHoldRunes).Advise("shorten it, or give a link")
	}
}
