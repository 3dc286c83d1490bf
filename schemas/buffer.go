package schemas

// BufferResized says that a buffer wants another number of seats. A removed buffer wants none.
type BufferResized struct {
	Buffer string `json:"buffer"`
	Pool   string `json:"pool,omitempty"`
	Queue  string `json:"queue,omitempty"`
	// Seat is what one seat requests.
	Seat Resources `json:"seat"`
	From int       `json:"from"`
	To   int       `json:"to"`
	// Why is for people, and its wording may change.
	Why string `json:"why"`
}

// EventName implements Data.
func (BufferResized) EventName() Name { return NameBufferResized }
