// Package faults breaks Tidemark and what it depends on, under load, while an observer that reads
// only Kubernetes checks its promises. It also runs that load for long, to show that nothing grows.
package faults
