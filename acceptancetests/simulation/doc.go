// Package simulation runs muster's real store and decisions, one step at a
// time, against a model cloud and a model of raft's membership. A seed fixes
// every choice, so a failure replays exactly. See docs/explanation/simulation.md.
package simulation
