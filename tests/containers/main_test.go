//go:build linux

package containers

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
)

var (
	dist        = flag.String("dist", "", "the `directory` that make images filled")
	version     = flag.String("version", "", "the version that it was given")
	released    = flag.String("released", "", "a `directory` with the sources of an earlier release and its image, named after its version")
	natsProgram = flag.String("nats", "", "the `path` of nats-server")
	needs       = flag.Bool("needs", false, "only check that this machine can run the node")
)

// theNode serves every test in turn.
var theNode *node

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runStage(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runStage(ctx context.Context, m *testing.M) error {
	switch dir := os.Getenv(dirVariable); {
	case dir == "" && *dist == "" && !*needs:
		return nil
	case dir == "":
		programs, err := findPrograms(ctx)
		if err != nil || *needs {
			return err
		}
		return runSealed(programs)
	case os.Getpid() == 1:
		return runAsInit()
	default:
		err := seal(ctx)
		if err == nil {
			theNode, err = startNode(ctx, dir)
		}
		if err == nil && m.Run() != 0 {
			err = errors.New("a story failed")
		}
		return err
	}
}
