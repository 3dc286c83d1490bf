// Package cores runs the scheduler, the accountant and the signaler together, with no I/O. A model of
// the API server and of the STATE stream joins them, and a test chooses the order in which things happen.
//
// Each of the three plays the scripts in its own testdata with PlayScripts. The tests in this package
// play random histories and seeded schedules of faults, and compare the outcome with a naive statement of the rule.
package cores
