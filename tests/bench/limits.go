package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// atDefault returns the subject with the rate limit that it is shipped with.
func (s subject) atDefault() subject {
	s.name, s.limited = s.name+"-default", true
	return s
}

var qpsInHelp = regexp.MustCompile(`(?s)--kube-qps .*?\(default\s+([\d.]+)\)`)

// tidemarkFlags overrides the lab's --kube-qps 0 for a limited subject. It asks the program for
// its default, so that the benchmark follows a change of it.
func (r *run) tidemarkFlags(ctx context.Context) ([]string, error) {
	flags := []string{"--profiling"}
	if !r.subject.limited {
		r.results.remark(r.subject.name + " has no rate limit: --kube-qps 0.")
		return flags, nil
	}
	program, err := lab.Binary(ctx, "tidemark")
	if err != nil {
		return nil, err
	}
	help, err := exec.CommandContext(ctx, program, "up", "--help").CombinedOutput()
	found := qpsInHelp.FindSubmatch(help)
	if found == nil {
		return nil, errors.Join(errors.New("tidemark up --help shows no default for --kube-qps"), err)
	}
	r.results.remark(fmt.Sprintf("%s has Tidemark's default rate limit: --kube-qps %s, for each service.", r.subject.name, found[1]))
	return append(flags, "--kube-qps", string(found[1])), nil
}

// kubeSchedulerLimit returns the keys of clientConnection that set the rate limit.
func (r *run) kubeSchedulerLimit() string {
	if r.subject.limited {
		r.results.remark(r.subject.name + " has its default rate limit, 50 calls a second in bursts of 100. The other -default subjects are compared with it.")
		return "qps: 50, burst: 100"
	}
	r.results.remark(r.subject.name + " has no rate limit.")
	return "qps: 100000, burst: 200000"
}
