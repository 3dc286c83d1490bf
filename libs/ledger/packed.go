package ledger

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"
)

// maxUnpackedBytes is far above a table of maxRows.
const maxUnpackedBytes = 256 << 20

// These fail only for options that are not valid.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxUnpackedBytes))
)

var errDamaged = errors.New("it is damaged")

// packed is a table as it is stored: in gob, compressed with Zstandard, whose checksum finds damage.
type packed struct {
	Names []string
	// Keys has a list for each part of a key, of places in Names. Each is stored as its step from the one before.
	Keys    [keyParts][]int32
	Columns []Column
	// Lengths has the number of cells of each row, and the other two have those cells.
	Lengths     []int32
	CellColumns []int32
	CellValues  []float64
}

const keyParts = 7

func (k *Key) parts() [keyParts]*string {
	return [...]*string{(*string)(&k.Kind), &k.Queue, &k.User, &k.Group, &k.Namespace, &k.Pool, &k.Model}
}

// Pack returns the table in its stored form.
func (t *Table) Pack() []byte {
	p, places, last := packed{Columns: t.columns}, map[string]int32{}, [keyParts]int32{}
	for at := range t.keys {
		for part, name := range t.keys[at].parts() {
			place, known := places[*name]
			if !known {
				place = int32(len(p.Names))
				p.Names, places[*name] = append(p.Names, *name), place
			}
			p.Keys[part], last[part] = append(p.Keys[part], place-last[part]), place
		}
		p.Lengths = append(p.Lengths, int32(len(t.rows[at])))
		for _, c := range t.rows[at] {
			p.CellColumns, p.CellValues = append(p.CellColumns, c.column), append(p.CellValues, c.value)
		}
	}
	var plain bytes.Buffer
	_ = gob.NewEncoder(&plain).Encode(p) // Neither the type nor the buffer can fail it.
	return compressor.EncodeAll(plain.Bytes(), nil)
}

// Unpack undoes Pack.
func Unpack(data []byte) (*Table, error) {
	var p packed
	plain, err := decompressor.DecodeAll(data, nil)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(plain)).Decode(&p)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	t := &Table{keys: make([]Key, len(p.Lengths)), rows: make([][]cell, len(p.Lengths)), columns: p.Columns}
	if !p.fillKeys(t.keys) || !p.fillRows(t.rows) {
		return nil, errDamaged
	}
	return t, nil
}

func (p *packed) fillKeys(keys []Key) (sound bool) {
	var places [keyParts]int32
	for at := range keys {
		for part, name := range keys[at].parts() {
			if len(p.Keys[part]) != len(keys) {
				return false
			}
			places[part] += p.Keys[part][at]
			if places[part] < 0 || int(places[part]) >= len(p.Names) {
				return false
			}
			*name = p.Names[places[part]]
		}
	}
	return true
}

func (p *packed) fillRows(rows [][]cell) (sound bool) {
	if len(p.CellColumns) != len(p.CellValues) {
		return false
	}
	cells := make([]cell, len(p.CellValues))
	for at, column := range p.CellColumns {
		if column < 0 || int(column) >= len(p.Columns) {
			return false
		}
		cells[at] = cell{column, p.CellValues[at]}
	}
	for at, length := range p.Lengths {
		if length < 0 || int(length) > len(cells) {
			return false
		}
		rows[at], cells = cells[:length:length], cells[length:]
	}
	return true
}

// round keeps seven digits of each figure, which nearly halves a table that will not be added to again.
func (t *Table) round() {
	for _, cells := range t.rows {
		for at := range cells {
			cells[at].value = float64(float32(cells[at].value))
		}
	}
}
