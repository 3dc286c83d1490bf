// Package order compares what package cmp does not.
package order

// FalseFirst compares two flags.
func FalseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}

// TrueFirst compares two flags the other way.
func TrueFirst(a, b bool) int { return FalseFirst(b, a) }
