package accountant

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// spendingWriter keeps the ConfigMap by which budgets are enforced.
type spendingWriter struct {
	term    *service.Term
	writes  *service.Writes
	trouble *kube.Trouble
	busy    bool
	// failure is that of the last write, and failing when writes began to fail.
	failure error
	failing time.Time
}

func newSpendingWriter(term *service.Term) *spendingWriter {
	return &spendingWriter{term: term, writes: service.NewWrites(term), trouble: kube.NewTrouble(term.Log, "write the ConfigMap "+cluster.SpendingName)}
}

// store is given nil if what is stored is up to date.
func (s *spendingWriter) store(spending *cluster.Spending, now time.Time) {
	if spending == nil {
		s.failure = nil
	}
	if spending == nil || s.busy {
		return
	}
	s.busy = true
	s.writes.Go(func(ctx context.Context) error {
		data, err := packSpending(spending)
		if err != nil {
			return err
		}
		return kube.ReplaceConfigMap(ctx, s.term.Kube.CoreV1().ConfigMaps(s.term.Namespace), cluster.SpendingName, cluster.SpendingFormat, func(configMap *corev1.ConfigMap) {
			configMap.BinaryData = map[string][]byte{cluster.SpendingKey: data}
		})
	}, func(err error) {
		if s.failure == nil {
			s.failing = now
		}
		s.busy, s.failure = false, err
		if !service.IsRace(err) {
			s.trouble.Report(err)
		}
	})
}

func packSpending(spending *cluster.Spending) ([]byte, error) {
	text, err := json.Marshal(spending)
	if err != nil {
		return nil, err
	}
	if len(text) > cluster.MaxSpendingBytes {
		return nil, fmt.Errorf("the figures of those who have used %d%% of a budget take over %d KiB", cluster.WarnAtPercent, cluster.MaxSpendingBytes>>10)
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(text) // Close returns any error.
	err = packer.Close()
	return packed.Bytes(), err
}

func (s *spendingWriter) problems(now time.Time) []state.Problem {
	if s.failure == nil || now.Sub(s.failing) < troubleGrace {
		return nil
	}
	return []state.Problem{{
		Code: state.ProblemSpendingUnstored, Failing: true, Fix: "budgets that have been spent since it was last written are not enforced",
		Message: "Cannot write the ConfigMap " + cluster.SpendingName + ": " + s.failure.Error(),
	}}
}
