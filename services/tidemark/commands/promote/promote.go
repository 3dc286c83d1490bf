// Package promote is `tidemark promote`, which puts a pod first in its queue.
package promote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// kubeTimeout bounds the command's few calls to the API server.
const kubeTimeout = 30 * time.Second

// Command returns `tidemark promote`.
func Command() *cobra.Command {
	var kubernetes cli.Cluster
	var undo bool
	command := &cobra.Command{
		Use:   "promote POD [flags]",
		Short: "Put a waiting pod first in its queue",
		Long: `Put a waiting pod, and its gang if it has one, first in its queue. The latest promotion goes first.

It lifts no quota, budget or hold, and gives no right to preempt. The promotion is a condition in the
pod's status, so it takes the right to patch pods/status: the chart's ClusterRole tidemark-promoter has it.`,
		Example: `  tidemark promote train-7 -n vision
  tidemark promote train-7 -n vision --undo`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			namespace, err := kubernetes.Namespace()
			if err != nil {
				return err
			}
			client, err := kubernetes.Connect()
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(command.Context(), kubeTimeout)
			defer cancel()
			name := strings.TrimPrefix(args[0], "pod/")
			said, err := write(ctx, client.CoreV1().Pods(namespace), name, undo)
			switch {
			case apierrors.IsNotFound(err):
				return fmt.Errorf("the namespace %s has no pod %s: give its namespace with -n", wording.Quote(namespace), wording.Quote(name))
			case apierrors.IsForbidden(err):
				return fmt.Errorf("%w; promoting is for operators, and takes the rights of the ClusterRole tidemark-promoter", err)
			case err != nil:
				return fmt.Errorf("pod %s/%s: %w", namespace, wording.Escape(name), err)
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Pod %s/%s %s\n", namespace, name, said)
			return err
		},
	}
	command.Flags().BoolVar(&undo, "undo", false, "take the pod's promotion back")
	kubernetes.AddFlags(command)
	command.Flags().Lookup("tidemark-namespace").Hidden = true
	return command
}

// write changes only the pod as it was read, so one that is bound or replaced meanwhile is judged again.
func write(ctx context.Context, pods coreclient.PodInterface, name string, undo bool) (said string, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object, err := pods.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		var condition any
		switch pod := trim.Pod(object); {
		case undo && (pod == nil || pod.Promoted.IsZero()):
			said = "is not promoted."
			return nil
		case undo:
			said, condition = "is no longer promoted.", map[string]any{"type": cluster.PromotedCondition, "$patch": "delete"}
		default:
			if err := objectionTo(object, pod); err != nil {
				return err
			}
			said, condition = outcomeFor(pod), trim.PromotionCondition(time.Now())
		}
		patch, err := json.Marshal(map[string]any{
			"metadata": map[string]any{"resourceVersion": object.ResourceVersion}, "status": map[string]any{"conditions": []any{condition}},
		})
		if err != nil {
			return err
		}
		_, err = pods.Patch(ctx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
	return said, err
}

// objectionTo says why a pod has no place in a queue, or returns nil.
func objectionTo(object *corev1.Pod, pod *cluster.Pod) error {
	switch {
	case pod == nil:
		return errors.New("it has finished")
	case !pod.Managed:
		return fmt.Errorf("it is in no queue: its scheduler is %s, and not %s", wording.Quote(object.Spec.SchedulerName), cluster.SchedulerName)
	case pod.Terminating:
		return errors.New("it is being deleted")
	case pod.Node != "":
		return fmt.Errorf("it waits in no queue: it is already bound to the node %s", pod.Node)
	case pod.Placeholder || pod.Labels.Has(cluster.BufferLabel):
		return errors.New("it is a placeholder, and those come after all real pods")
	}
	return nil
}

// outcomeFor follows the pod's name. It warns of a wait that no place in the order would end.
func outcomeFor(pod *cluster.Pod) string {
	said := "is first in its queue"
	if pod.Member != nil {
		said += ", with its gang " + wording.Quote(pod.Member.Gang)
	}
	if pod.Gated() {
		return said + ". It still waits for its scheduling gates to be removed."
	}
	switch reason := schemas.Reason(pod.Condition.Reason); reason {
	case schemas.ReasonQueueHeld, schemas.ReasonBudgetExhausted, schemas.ReasonBlocked, schemas.ReasonNoMatchingPool:
		return fmt.Sprintf("%s. That does not end its wait, whose reason is %s: %s", said, reason, wording.Escape(pod.Condition.Message))
	default:
		return said + "."
	}
}
