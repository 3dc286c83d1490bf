// Package ledger keeps usage over time: a table for each hour and each day, in Redis or in a file.
package ledger

import (
	"iter"
	"slices"
)

// Kind says what took up a part of the nodes. The four kinds together are all of every node.
type Kind string

// The kinds.
const (
	// Pods are Tidemark's real pods.
	Pods Kind = "pods"
	// Warm is placeholders, under any scheduler. Only a hub's that Tidemark has placed have a user.
	Warm Kind = "warm"
	// Others are the pods of other schedulers, DaemonSets' among them. They have a namespace and no queue or user.
	Others Kind = "others"
	// Unrequested is what no pod requested. It has only a pool and a model.
	Unrequested Kind = "unrequested"
)

// Key says whose usage a row has. Any part but the kind may be empty.
type Key struct {
	Kind Kind `json:"kind"`
	// Queue is a leaf's full path. Group has all of a pod's groups, joined by commas, so that no time is in two rows.
	Queue     string `json:"queue,omitempty"`
	User      string `json:"user,omitempty"`
	Group     string `json:"group,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Pool and Model are empty for time spent waiting. Model is that of the GPUs, and is empty for a pod without one.
	Pool  string `json:"pool,omitempty"`
	Model string `json:"model,omitempty"`
}

// Measure is a kind of figure. The values are stored, so none is ever reused.
type Measure uint8

// The measures. The first four and the last two are by resource, in seconds of one core, byte or device.
const (
	// Used is what pods were charged while they had a node.
	Used Measure = 1
	// Guaranteed is the part of Used that was within a guarantee. The rest was borrowed.
	Guaranteed Measure = 2
	// Idle is the part of Used during which a notebook server was idle.
	Idle Measure = 3
	// Lost is all that preempted pods had used. It is entered when they end, so it may be of earlier hours.
	Lost Measure = 4
	// NodeTime is the row's share of nodes, in node-seconds, by instance type. That of all rows is how long the nodes existed.
	NodeTime Measure = 5
	// Waiting is the seconds that pods spent without a node.
	Waiting Measure = 6
	// Starts and Preemptions count pods.
	Starts      Measure = 7
	Preemptions Measure = 8
	// GPUMeasured is the part of an accelerator's Used for which it is known how busy it was, and GPUIdle the part of that in which it was idle.
	GPUMeasured Measure = 9
	GPUIdle     Measure = 10
)

// Column is a measure, of a resource or an instance type if it is by one.
type Column struct {
	Measure Measure
	Name    string
}

// Table has a row of figures for each key. The zero value is empty.
type Table struct {
	keys    []Key
	rows    [][]cell
	columns []Column
	// These are built by the first Add, since a table that is only read does not need them.
	rowOf    map[Key]int
	columnOf map[Column]int32
}

type cell struct {
	column int32
	value  float64
}

// Row is the figures of one key.
type Row struct {
	table *Table
	at    int
}

// Len is the number of rows.
func (t *Table) Len() int { return len(t.keys) }

// All yields the rows, in the order in which they were added.
func (t *Table) All() iter.Seq2[Key, Row] {
	return func(yield func(Key, Row) bool) {
		for at, key := range t.keys {
			if !yield(key, Row{t, at}) {
				return
			}
		}
	}
}

// Row returns a key's row, which it adds if need be.
func (t *Table) Row(key Key) Row {
	t.index()
	at, known := t.rowOf[key]
	if !known {
		at = len(t.keys)
		t.keys, t.rows, t.rowOf[key] = append(t.keys, key), append(t.rows, nil), at
	}
	return Row{t, at}
}

func (t *Table) index() {
	if t.rowOf != nil {
		return
	}
	t.rowOf, t.columnOf = make(map[Key]int, len(t.keys)), map[Column]int32{}
	for at, key := range t.keys {
		t.rowOf[key] = at
	}
	for at, column := range t.columns {
		t.columnOf[column] = int32(at)
	}
}

func (t *Table) column(column Column) int32 {
	t.index()
	at, known := t.columnOf[column]
	if !known {
		at = int32(len(t.columns))
		t.columns, t.columnOf[column] = append(t.columns, column), at
	}
	return at
}

// Fold adds another table, times a factor. Each row goes to the key that into gives for it, or nowhere. A nil into keeps the keys.
func (t *Table) Fold(other *Table, factor float64, into func(Key) (Key, bool)) {
	columns := make([]int32, len(other.columns))
	for at, column := range other.columns {
		columns[at] = t.column(column)
	}
	row := Row{t, -1}
	for at, key := range other.keys {
		wanted := true
		if into != nil {
			key, wanted = into(key)
		}
		if !wanted {
			continue
		}
		// Most rows go where the last one did or to the row after, which saves the lookup.
		if row.at < 0 || t.keys[row.at] != key {
			if row.at++; row.at == len(t.keys) || t.keys[row.at] != key {
				row = t.Row(key)
			}
		}
		for place, c := range other.rows[at] {
			// Rows mostly have their cells in the same order, which saves the search.
			if own := t.rows[row.at]; place < len(own) && own[place].column == columns[c.column] {
				own[place].value += factor * c.value
			} else {
				row.add(columns[c.column], factor*c.value)
			}
		}
	}
}

// Add adds to one figure.
func (r Row) Add(column Column, value float64) { r.add(r.table.column(column), value) }

func (r Row) add(column int32, value float64) {
	cells := &r.table.rows[r.at]
	if at := slices.IndexFunc(*cells, func(c cell) bool { return c.column == column }); at >= 0 {
		(*cells)[at].value += value
	} else if value != 0 {
		*cells = append(*cells, cell{column, value})
	}
}

// Get returns one figure, or zero.
func (r Row) Get(column Column) float64 {
	for other, value := range r.All() {
		if other == column {
			return value
		}
	}
	return 0
}

// All yields the figures that the row has.
func (r Row) All() iter.Seq2[Column, float64] {
	return func(yield func(Column, float64) bool) {
		for _, c := range r.table.rows[r.at] {
			if !yield(r.table.columns[c.column], c.value) {
				return
			}
		}
	}
}
