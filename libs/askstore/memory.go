package askstore

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
)

// Memory is a Store that only its own process can reach, and that is lost with it. The zero value is ready for use.
type Memory struct {
	// writers holds the latest *memoryWriter of each field.
	writers sync.Map
	stories memoryShelves
}

// Get implements Store. Values are encoded only here, since few are ever read.
func (m *Memory) Get(_ context.Context, uid string) (map[string]json.RawMessage, error) {
	fields := map[string]json.RawMessage{}
	for field, writer := range m.writers.Range {
		if value := writer.(*memoryWriter).get(uid); value != nil {
			data, err := json.Marshal(value)
			if err != nil {
				return nil, err
			}
			fields[field.(string)] = data
		}
	}
	return fields, nil
}

// All implements Store.
func (m *Memory) All(_ context.Context, field string) (map[string]json.RawMessage, error) {
	all := map[string]json.RawMessage{}
	if writer, found := m.writers.Load(field); found {
		for uid, value := range writer.(*memoryWriter).all() {
			data, err := json.Marshal(value)
			if err != nil {
				return all, err
			}
			all[uid] = data
		}
	}
	return all, nil
}

// Writer implements Store.
func (m *Memory) Writer(_ context.Context, field string) Writer {
	writer := &memoryWriter{values: map[string]any{}}
	if previous, found := m.writers.Load(field); found {
		writer.inherited = previous.(*memoryWriter).all()
	}
	m.writers.Store(field, writer)
	return writer
}

// Failures implements Store.
func (*Memory) Failures() uint64 { return 0 }

// Close implements Store.
func (*Memory) Close() {}

type memoryWriter struct {
	mu sync.Mutex
	// inherited holds what earlier writers left, until Reconcile.
	values, inherited map[string]any
}

func (w *memoryWriter) Set(uid string, value any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.inherited, uid)
	if value == nil {
		delete(w.values, uid)
	} else {
		w.values[uid] = value
	}
}

func (w *memoryWriter) Reconcile() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inherited = nil
}

func (w *memoryWriter) get(uid string) any {
	w.mu.Lock()
	defer w.mu.Unlock()
	if value, found := w.values[uid]; found {
		return value
	}
	return w.inherited[uid]
}

func (w *memoryWriter) all() map[string]any {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := maps.Clone(w.values)
	maps.Copy(all, w.inherited)
	return all
}
