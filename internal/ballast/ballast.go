// Package ballast puts off the first garbage collections, which would otherwise run while
// libraries initialise and take a quarter of a short load's CPU time.
//
// It imports nothing, so that it is initialised before them.
package ballast

// weight is never touched, so it is not resident. The collector waits until as much again is allocated.
var weight = make([]byte, 16<<20) //nolint:unused // being reachable is its use

// Drop lets the next collection free the ballast.
func Drop() { weight = nil }
