package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// whole is one GPU, in thousandths.
const whole = 1000

// node and pod have CPU in millicores and memory in MiB, as the trace has.
type node struct {
	cpu, memory, gpus int64
	model             string
}

type pod struct {
	cpu, memory int64
	// It takes a share of each of so many GPUs, of one of the models if it names any.
	gpus, share int64
	models      []string
}

func (p *pod) thousandths() int64 { return p.gpus * p.share }

type trace struct {
	nodes []node
	pods  []pod
}

func (t *trace) thousandths() (sum int64) {
	for _, n := range t.nodes {
		sum += n.gpus * whole
	}
	return sum
}

// A slice lists 128 devices at most.
const maxGPUs, maxAmount = 128, 1 << 24

// readTrace leaves out the nodes without GPUs.
func readTrace(nodeFile, podFile string) (t trace, err error) {
	err = readRows(nodeFile, []string{"cpu_milli", "memory_mib", "gpu"}, "model", func(n []int64, model string) string {
		if n[2] > maxGPUs || n[2] > 0 && min(n[0], n[1]) == 0 {
			return fmt.Sprintf("a node with GPUs needs CPU and memory, and may have %d of them", maxGPUs)
		}
		if n[2] > 0 {
			t.nodes = append(t.nodes, node{n[0], n[1], n[2], model})
		}
		return ""
	})
	if err != nil {
		return t, err
	}
	err = readRows(podFile, []string{"cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}, "gpu_spec", func(n []int64, models string) string {
		if n[2] > 0 && (n[3] == 0 || n[3] > whole) {
			return "gpu_milli must be from 1 to 1000 for a pod with GPUs"
		}
		t.pods = append(t.pods, pod{n[0], n[1], n[2], n[3], strings.FieldsFunc(models, func(r rune) bool { return r == '|' })})
		return ""
	})
	switch {
	case err != nil:
	case len(t.nodes) == 0:
		err = fmt.Errorf("%s: no node has GPUs", nodeFile)
	case !slices.ContainsFunc(t.pods, func(p pod) bool { return p.gpus > 0 }):
		err = fmt.Errorf("%s: no pod asks for GPUs", podFile)
	}
	return t, err
}

// readRows gives take the numbers of each row, and the text of a column that may be missing. take returns what is wrong with them.
func readRows(path string, numeric []string, text string, take func([]int64, string) string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for i := 1; i < len(rows); i++ {
		numbers, value := make([]int64, len(numeric)), ""
		for j, name := range numeric {
			at := slices.Index(rows[0], name)
			if at < 0 {
				return fmt.Errorf("%s: there is no column %s", path, name)
			}
			if numbers[j], err = strconv.ParseInt(rows[i][at], 10, 64); err != nil || numbers[j] < 0 || numbers[j] > maxAmount {
				return fmt.Errorf("%s:%d: %s is %q, and must be a whole number from 0 to %d", path, i+1, name, rows[i][at], maxAmount)
			}
		}
		if at := slices.Index(rows[0], text); at >= 0 {
			value = rows[i][at]
		}
		if problem := take(numbers, value); problem != "" {
			return fmt.Errorf("%s:%d: %s", path, i+1, problem)
		}
	}
	return nil
}
