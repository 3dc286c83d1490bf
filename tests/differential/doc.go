// Package differential gives the same generated cases to Tidemark and to the real kube-scheduler,
// each on a real API server, and requires that they run the same pods.
package differential
