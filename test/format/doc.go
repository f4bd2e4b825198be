// Package format checks that data which an earlier Sibyl stored still opens, whole.
//
// Each archive in testdata holds a data folder, and what it answered when it was
// made. Never make one again. For a new format version, or a new feature that
// stores something, add to fill.cql and questions.cql, and make another:
//
//	go test ./test/format -write testdata/NAME.zip
package format
