package notifier

// RunWith is Run with a given receiver for each rule.
var RunWith = run
