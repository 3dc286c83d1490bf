package lab

import "context"

// NewConsole describes `tidemark console`. It starts nothing.
func NewConsole(ctx context.Context, dir string, wiring Wiring) (*Service, error) {
	return newService(ctx, dir, "tidemark", []string{"console"}, wiring)
}
