// Package containers runs the packaged chart and the built image on a real node: a kubelet, containerd, runc,
// kube-proxy, CoreDNS and Kubernetes' controllers. Only `make test-containers` runs it.
//
// The test program starts itself again in user, network, mount and process namespaces of its own. So the node
// reaches nothing outside, nothing outside reaches it, and all that it started ends with the test.
package containers
