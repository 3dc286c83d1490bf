package quota

import (
	"fmt"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Policy follows the two things that set limits, the configuration and the namespaces, and
// knows when the books no longer match them. The zero value has no configuration yet.
type Policy struct {
	Config  *config.Config
	Version string
	Tree    *queues.Tree
	// Books is nil from a change of limits until Reopen.
	Books      *Books
	namespaces map[string]*cluster.Namespace
	recent     recentUse
}

// SetConfig takes in a configuration. One that this build cannot read changes nothing.
func (p *Policy) SetConfig(published *state.Config) error {
	if published == nil || p.Config != nil && published.Version == p.Version {
		return nil
	}
	parsed, problems := config.ParsePublished(published)
	if parsed == nil {
		return fmt.Errorf("the watcher's configuration is not valid for this version: %v", problems.Errors())
	}
	p.Config, p.Version, p.Tree, p.Books = parsed, published.Version, queues.New(parsed), nil
	for name, namespace := range p.namespaces {
		p.Tree.SetNamespace(name, namespace)
	}
	return nil
}

// SetNamespace takes in a namespace, or its deletion.
func (p *Policy) SetNamespace(name string, namespace *cluster.Namespace) {
	edited := namespace != nil && p.HasNamespace(name)
	if p.namespaces == nil {
		p.namespaces = map[string]*cluster.Namespace{}
	}
	state.Mirror(p.namespaces, state.Record{Key: name, Value: namespace})
	if p.Tree == nil {
		return
	}
	limitsChanged := p.Tree.SetNamespace(name, namespace)
	// A namespace that comes or goes has no pods, so it need not cost a recount of everyone's.
	if limitsChanged && p.Books != nil && (edited || p.Books.usesQueueNamed(name)) {
		p.Books = nil
	}
}

// SetRecentUse takes in a page of recent use, or its deletion. It reports whether that may have changed the order.
func (p *Policy) SetRecentUse(key string, page *state.RecentUse) (reordered bool) {
	p.recent.setPage(key, page)
	if p.Books == nil || p.Books.recent == nil {
		return false
	}
	p.Books.revision++
	return true
}

// HasNamespace reports whether the namespace has been seen. Until then its quota is unknown.
func (p *Policy) HasNamespace(name string) bool { return p.namespaces[name] != nil }

// Reopen starts empty books if the limits have changed, and reports whether it did.
// The caller then counts every pod again.
func (p *Policy) Reopen() bool {
	if p.Books != nil || p.Tree == nil {
		return false
	}
	p.Books = newBooks(p.Tree)
	if p.Config.Settings.FairShare.HalfLife > 0 {
		p.Books.recent = &p.recent
	}
	return true
}
