package state

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Announcement is a public event that a core wants published on CAPACITY.
type Announcement struct {
	// ID is the same for every repeat of one transition.
	ID   string
	Time time.Time
	Data schemas.Data
	// CreatorSpan is for an event whose data does not say who created its pod or gang. The shell sets it.
	CreatorSpan string
}

// About says what the event concerns: the namespace to file it under, its CloudEvents subject, and
// the key of its trace. An event about no pod or gang has only a trace, which is its own.
func (a Announcement) About() (namespace, subject, trace string) {
	if gang, ok := a.Data.(schemas.GangChanged); ok {
		return gang.Namespace, gang.Namespace + "/" + gang.Name, a.ID
	}
	if data, ok := a.Data.(interface{ About() schemas.Pod }); ok && data.About() != (schemas.Pod{}) {
		pod := data.About()
		return pod.Namespace, pod.Namespace + "/" + pod.Name, pod.UID
	}
	return "", "", a.ID
}

// Gang names the gang in whose trace the event falls, if any.
func (a Announcement) Gang() string {
	if data, ok := a.Data.(interface{ GangName() string }); ok {
		return data.GangName()
	}
	return ""
}

// Creator returns the trace context under which the event falls, if any.
func (a Announcement) Creator() string {
	if data, ok := a.Data.(interface{ Creator() string }); ok {
		return data.Creator()
	}
	return a.CreatorSpan
}

// Announcement says that the gang has come into its phase. The id has a digest of the name, which may be any text.
func (g *Gang) Announcement() Announcement {
	digest := sha256.Sum256([]byte(g.Key()))
	return Announcement{
		ID: fmt.Sprintf("%x.%s.%s.%d", digest[:16], schemas.NameGangChanged, g.Phase, g.Since.UnixNano()), Time: g.Since,
		Data: schemas.GangChanged{
			Namespace: g.Namespace, Name: g.Name, Phase: g.Phase, Size: g.Size,
			Queue: g.Account.Queue, User: g.Account.User, Message: g.Message,
		},
	}
}

// PodRef identifies a pod in public events.
func PodRef(pod *cluster.Pod) schemas.Pod {
	return schemas.Pod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// DescribeAsk describes a pod in public events.
func DescribeAsk(pod *cluster.Pod, account cluster.Account) schemas.Ask {
	ask := schemas.Ask{
		Pod: PodRef(pod), Queue: account.Queue, User: account.User, Priority: pod.Priority, Requests: pod.Charges().Map(),
		Placeholder: pod.Placeholder, CreatorSpan: pod.CreatorSpan,
	}
	if pod.Member != nil {
		ask.Gang = pod.Member.Gang
	}
	return ask
}
