package queues

// HeldBy returns the nearest queue at or above this one that an operator holds, or nil.
func (q *Queue) HeldBy() *Queue {
	for q != nil && q.Hold == "" {
		q = q.Parent
	}
	return q
}

// IsHeld reports whether Queue(path) has a HeldBy, and builds no dynamic queue to find out.
func (t *Tree) IsHeld(path string) bool {
	path, nearest := t.locate(path)
	return nearest.resolved.HeldBy() != nil || nearest.Path != path && nearest.template.Properties.Hold != ""
}
