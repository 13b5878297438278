// Package fold turns facts into evidence, and evidence into a sandbox's status.
// It does no I/O and reads no clock, and neither the order of facts nor repeats change its result,
// except for what Shrink takes from evidence that has outgrown its size.
package fold

// Version rises whenever the same facts would give other evidence or another status, here or in diagnose.
// Projectors then fold the log into a new generation of the store.
const Version = 6
