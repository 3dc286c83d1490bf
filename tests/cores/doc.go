// Package cores tests the pure cores together, with no I/O: a model of the API server and of the
// STATE stream joins them, and a test chooses the order in which everything happens.
package cores
