package schemas

// All returns the zero payload of every event that this release knows.
func All() []Data {
	return []Data{
		AskPlaced{}, AskPreempted{}, AskEnded{}, ScaleUpRequested{}, ScaleUpRetracted{}, ScaleUpFulfilled{},
		HeadroomChanged{}, PoolChanged{}, BufferResized{}, NotebookIdle{}, NotebookResumed{}, NotebookCulled{}, UsageSampled{},
		EventsLost{}, GangChanged{}, BudgetReached{}, AskWaiting{},
	}
}
